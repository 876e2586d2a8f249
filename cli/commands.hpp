#pragma once

#include "cli/invocation.hpp"

// Each returns the exit code, and throws Error for wrong usage and archreg's own trouble.
namespace archreg::commands {

int query(const Invocation& call);
int list(const Invocation& call);
int inspect(const Invocation& call);
int check(const Invocation& given);
int fit(const Invocation& call);
Json list_document(const Invocation& call);

int snapshot(const Invocation& call);
int diff(const Invocation& call);

int cache_warm(const Invocation& call);
int cache_stats(const Invocation& call);
int cache_explain(const Invocation& call);
int cache_prune(const Invocation& call);
int cache_clear(const Invocation& call);
Json cache_statistics(const Registry& registry);

int engines_install(const Invocation& call);
int engines_list(const Invocation& call);
int engines_remove(const Invocation& call);

int config(const Invocation& call);
int doctor(const Invocation& call);
int health(const Invocation& call);
int serve(const Invocation& call);
int explain(const Invocation& call);
int run(const Invocation& call);

}  // namespace archreg::commands
