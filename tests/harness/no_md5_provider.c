/* An OpenSSL provider that offers the default one's algorithms but MD5, marked fips=yes, as a FIPS
 * host's does. Digests alone would not do: an engine sets up TLS as it is imported. */
#include <openssl/core_dispatch.h>
#include <openssl/crypto.h>
#include <openssl/provider.h>
#include <string.h>

enum { most_algorithms = 256 };

static OSSL_ALGORITHM approved[OSSL_OP_KEM + 1][most_algorithms];

static OSSL_LIB_CTX* library;
static OSSL_PROVIDER* source;

static void tear_down(void* context) {
  (void)context;
  OSSL_PROVIDER_unload(source);
  OSSL_LIB_CTX_free(library);
}

static const OSSL_ALGORITHM* query(void* context, int operation, int* no_cache) {
  (void)context;
  *no_cache = 0;
  return operation <= OSSL_OP_KEM ? approved[operation] : NULL;
}

static void approve(int operation) {
  int no_cache = 0;
  int count = 0;
  const OSSL_ALGORITHM* each = OSSL_PROVIDER_query_operation(source, operation, &no_cache);
  for (; each && each->algorithm_names && count < most_algorithms - 1; ++each) {
    if (strstr(each->algorithm_names, "MD5")) continue;
    approved[operation][count] = *each;
    approved[operation][count++].property_definition = "fips=yes";
  }
}

int OSSL_provider_init(const OSSL_CORE_HANDLE* core, const OSSL_DISPATCH* offered,
                       const OSSL_DISPATCH** functions, void** context) {
  static const OSSL_DISPATCH own[] = {{OSSL_FUNC_PROVIDER_QUERY_OPERATION, (void (*)(void))query},
                                      {OSSL_FUNC_PROVIDER_TEARDOWN, (void (*)(void))tear_down},
                                      {0, NULL}};
  (void)core;
  (void)offered;
  library = OSSL_LIB_CTX_new();
  source = OSSL_PROVIDER_load(library, "default");
  if (!source) return 0;
  for (int operation = OSSL_OP_DIGEST; operation <= OSSL_OP_KEM; ++operation) {
    approve(operation);
  }
  *functions = own;
  *context = OSSL_PROVIDER_get0_provider_ctx(source);
  return 1;
}
