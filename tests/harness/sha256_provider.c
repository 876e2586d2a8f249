/* An OpenSSL provider that offers SHA-256 alone, marked fips=yes, as a FIPS host's does. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/params.h>
#include <openssl/sha.h>
#include <stdlib.h>

static void* create(void* provider) {
  (void)provider;
  return calloc(1, sizeof(SHA256_CTX));
}

static void* duplicate(void* state) {
  SHA256_CTX* copy = malloc(sizeof(SHA256_CTX));
  if (copy) *copy = *(SHA256_CTX*)state;
  return copy;
}

static int begin(void* state, const OSSL_PARAM* params) {
  (void)params;
  return SHA256_Init(state);
}

static int finish(void* state, unsigned char* digest, size_t* size, size_t room) {
  *size = SHA256_DIGEST_LENGTH;
  return room >= *size && SHA256_Final(digest, state);
}

static int get_params(OSSL_PARAM* params) {
  OSSL_PARAM* size = OSSL_PARAM_locate(params, OSSL_DIGEST_PARAM_SIZE);
  OSSL_PARAM* block = OSSL_PARAM_locate(params, OSSL_DIGEST_PARAM_BLOCK_SIZE);
  return (!size || OSSL_PARAM_set_size_t(size, SHA256_DIGEST_LENGTH)) &&
         (!block || OSSL_PARAM_set_size_t(block, (size_t)SHA256_CBLOCK));
}

typedef void (*function)(void);

static const OSSL_ALGORITHM* query(void* provider, int operation, int* no_cache) {
  static const OSSL_DISPATCH sha256[] = {{OSSL_FUNC_DIGEST_NEWCTX, (function)create},
                                         {OSSL_FUNC_DIGEST_DUPCTX, (function)duplicate},
                                         {OSSL_FUNC_DIGEST_INIT, (function)begin},
                                         {OSSL_FUNC_DIGEST_UPDATE, (function)SHA256_Update},
                                         {OSSL_FUNC_DIGEST_FINAL, (function)finish},
                                         {OSSL_FUNC_DIGEST_FREECTX, (function)free},
                                         {OSSL_FUNC_DIGEST_GET_PARAMS, (function)get_params},
                                         {0, NULL}};
  static const OSSL_ALGORITHM digests[] = {{"SHA2-256:SHA-256:SHA256", "fips=yes", sha256, NULL},
                                           {NULL, NULL, NULL, NULL}};
  (void)provider;
  *no_cache = 0;
  return operation == OSSL_OP_DIGEST ? digests : NULL;
}

int OSSL_provider_init(const OSSL_CORE_HANDLE* core, const OSSL_DISPATCH* offered,
                       const OSSL_DISPATCH** functions, void** context) {
  static const OSSL_DISPATCH own[] = {{OSSL_FUNC_PROVIDER_QUERY_OPERATION, (function)query},
                                      {0, NULL}};
  (void)offered;
  *functions = own;
  *context = (void*)core;
  return 1;
}
