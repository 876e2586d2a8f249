#include <fmt/format.h>

#include <csignal>
#include <regex>

#include "diagnosis/rules.hpp"
#include "support/demangle.hpp"
#include "support/files.hpp"

namespace archreg::rules {
namespace {

const Suspects* guilty_of_kind(const Evidence& evidence, Suspect::Kind kind) {
  const Suspects& guilty = evidence.experiments.guilty;
  return !guilty.empty() && guilty[0].kind == kind ? &guilty : nullptr;
}

std::string preload_remedy(const std::string& library, bool is_system_wide) {
  return fmt::format("Remove {} from {}, or update it.", library,
                     is_system_wide ? system_preload_file : "LD_PRELOAD");
}

// A refusal that the plugin got over is not why it failed.
bool failure_can_follow_from_refusal(const Evidence& evidence) {
  const Ending& ending = evidence.ending;
  if (ending.limit != Limit::none) return false;
  if (!evidence.has_verdict() && ending.signal && ending.signal != SIGABRT) {
    const Frame* frame = evidence.blamed_frame();
    return is_crash_signal(*ending.signal) && frame != nullptr &&
           file_name(frame->object).starts_with("libcrypto");
  }
  const std::string words = lower_case(evidence.last_words());
  if (words.empty()) return trim(evidence.standard_error).empty() || evidence.has_verdict();
  // Whole words are compared, since "shape" and "needlessly" hold the names of digests and of SSL.
  static const std::regex about_digests(
      R"((^|[^a-z])(sha|evp|(open|lib)?ssl|fips)([^a-z]|$)|md5|digest|hash|checksum|crypto|)"
      "assertion|gave no message");
  return std::regex_search(words, about_digests);
}

}  // namespace

Finding proven_preload(const Evidence& evidence) {
  const Suspects* guilty = guilty_of_kind(evidence, Suspect::Kind::preload);
  if (guilty == nullptr) return std::nullopt;
  Strings libraries;
  // The one on the stack was kept for last.
  for (auto suspect = guilty->rbegin(); suspect != guilty->rend(); ++suspect) {
    const auto preload =
        std::ranges::find(evidence.preloads, suspect->entry, &LinkGraph::Preload::entry);
    const bool has_path = preload != evidence.preloads.end() && !preload->path.empty();
    libraries.push_back(has_path ? preload->path : suspect->entry);
  }
  const std::string names = join(libraries, " and ");
  return Diagnosis{
      .cause = Cause::preload,
      .culprit = libraries[0],
      .summary = fmt::format(libraries.size() == 1
                                 ? fmt::runtime("The preloaded library {} causes {} {}.")
                                 : fmt::runtime("The preloaded libraries {} cause {} {}."),
                             names, evidence.symptom(), evidence.when()),
      .remedy = preload_remedy(names, false),
      .facts = {{"culprits", libraries}},
      .proven = true};
}

Finding proven_library_path(const Evidence& evidence) {
  const Suspects* guilty = guilty_of_kind(evidence, Suspect::Kind::library_path);
  if (guilty == nullptr) return std::nullopt;
  Strings entries;
  for (const Suspect& suspect : *guilty) {
    entries.push_back(suspect.entry.empty() ? "the empty entry" : suspect.entry);
  }
  const std::string names = join(entries, " and ");
  Diagnosis diagnosis{.cause = Cause::environment,
                      .culprit = "LD_LIBRARY_PATH",
                      .summary = fmt::format("Having {} on LD_LIBRARY_PATH causes {} {}.", names,
                                             evidence.symptom(), evidence.when())};
  if (evidence.shadowing) {
    diagnosis = shadowed_library(*evidence.shadowing, "causes " + evidence.symptom());
  }
  diagnosis.remedy = fmt::format("Remove {} from LD_LIBRARY_PATH.", names);
  diagnosis.facts["path_entries"] = entries;
  diagnosis.proven = true;
  return diagnosis;
}

Finding proven_variable(const Evidence& evidence) {
  const Suspects* guilty = guilty_of_kind(evidence, Suspect::Kind::variable);
  if (guilty == nullptr) return std::nullopt;
  Strings remedies;
  for (const Suspect& each : *guilty) {
    remedies.push_back(each.replacement
                           ? fmt::format("Set {}={}.", each.variable, *each.replacement)
                           : fmt::format("Unset {}.", each.variable));
  }
  const Suspect& first = guilty->front();
  std::string state = fmt::format("{}={}", first.variable, first.entry);
  if (first.entry.empty()) state = fmt::format("Having no value in {}", first.variable);
  if (first.variable == "USER" && first.replacement) state += ", as a uid with no passwd entry,";
  return Diagnosis{
      .cause = Cause::environment,
      .culprit = first.variable,
      .summary = fmt::format("{} causes {} {}.", state, evidence.symptom(), evidence.when()),
      .remedy = join(remedies, " "),
      .facts = {{"value", first.entry},
                {"working_value", first.replacement ? Value(*first.replacement) : Value()}},
      .proven = true};
}

// For where no experiment can be run, or none was conclusive.
Finding preload_on_stack(const Evidence& evidence) {
  const Ending& ending = evidence.ending;
  const Frame* frame = evidence.blamed_frame();
  const LinkGraph::Preload* preload =
      frame != nullptr ? evidence.preload_at(frame->object) : nullptr;
  if (preload == nullptr || evidence.has_verdict()) return std::nullopt;
  // A wrapper of malloc or abort is on the stack whenever its caller goes wrong. The preload is at
  // fault if the bad access is its own, or if it runs unasked: as a constructor, an exit handler
  // or a thread.
  const bool faulted_in_it =
      frame == ending.backtrace.data() && ending.fault && ending.fault->address.has_value();
  const auto caller = std::find_if(
      ending.backtrace.begin() + (frame - ending.backtrace.data()), ending.backtrace.end(),
      [&](const Frame& each) { return evidence.preload_at(each.object) == nullptr; });
  const bool runs_unasked = caller == ending.backtrace.end() || is_c_runtime(caller->object);
  if (!faulted_in_it && !runs_unasked) return std::nullopt;
  return Diagnosis{.cause = Cause::preload,
                   .culprit = preload->path,
                   .summary = fmt::format("The stack shows {} inside the preloaded library {}, {}.",
                                          evidence.symptom(), preload->path, evidence.when()),
                   .remedy = preload_remedy(preload->path, preload->is_system_wide)};
}

// The policy is never lifted to prove this: the call is seen to be refused instead.
Finding fips_blocked(const Evidence& evidence) {
  const std::vector<DigestCall>& calls = evidence.footprint.digest_calls;
  if (calls.empty() || calls.back().allowed) return std::nullopt;
  // After a refused fetch, a careless caller's next call names no algorithm.
  const auto call = std::find_if(calls.rbegin(), calls.rend(), [](const DigestCall& each) {
    return each.allowed || !each.algorithm.empty();
  });
  if (call == calls.rend() || call->allowed) return std::nullopt;
  const std::string algorithm = upper_case(call->algorithm);
  // Others, such as MD4, are missing from OpenSSL's default provider under any policy.
  const bool is_standard = starts_with_any(algorithm, {"MD5", "SHA", "BLAKE2"});
  if (!is_standard || !failure_can_follow_from_refusal(evidence)) return std::nullopt;
  const std::string site =
      call->function.empty() ? call->object : demangle(call->function) + " in " + call->object;
  Diagnosis diagnosis{
      .cause = Cause::fips_blocked,
      .culprit = call->object,
      .summary = fmt::format("{} asks OpenSSL for {}, which this host's crypto policy blocks; {} "
                             "follows.",
                             site, algorithm, evidence.symptom()),
      .remedy = fmt::format("Change {} to use a digest that the policy allows, such as SHA-256, or "
                            "get a version that does.",
                            file_name(call->object)),
      .facts = {{"algorithm", algorithm}, {"call_site", site}}};
  if (!evidence.openssl_configuration.empty()) {
    diagnosis.facts["openssl_configuration"] = evidence.openssl_configuration;
  }
  return diagnosis;
}

}  // namespace archreg::rules
