#include "registry/cache/entry.hpp"

#include <fmt/format.h>

#include "inspector/process/observation_packing.hpp"

namespace archreg {

ARCHREG_PACKED(Diagnosis, it.cause, it.culprit, it.summary, it.remedy, it.facts, it.proven,
               it.is_warning, it.phase, it.backtrace, it.other_threads)
ARCHREG_PACKED(Serving, it.implementation, it.resolved_as, it.via)
ARCHREG_PACKED(Architecture, it.capabilities, it.failure, it.capabilities_if_fixed, it.serving,
               it.is_listed, it.is_inspected, it.is_provided)
ARCHREG_PACKED(Inspection, it.outcome, it.architectures, it.has_every_name, it.indirect_names,
               it.formats, it.version, it.diagnosis, it.doubt, it.peak_memory, it.longest_wait)
ARCHREG_PACKED(Stamp, it.kind, it.device, it.inode, it.size, it.modified, it.changed)
ARCHREG_PACKED(Input, it.path, it.stamp, it.digest, it.is_settled)
ARCHREG_PACKED(FailureTerms, it.environment, it.limits, it.created, it.lifetime)
ARCHREG_PACKED(Entry, it.kind, it.path, it.key, it.conditions, it.variables, it.inputs, it.user,
               it.failure_terms)

namespace {

std::string header_for(std::string_view body) {
  return fmt::format("archreg-cache 1 {:016x}\n", checksum(body));
}

bool has_known_phase(const std::optional<Diagnosis>& diagnosis) {
  return !diagnosis || !diagnosis->phase ||
         (*diagnosis->phase >= Phase::start && *diagnosis->phase <= Phase::exit);
}

}  // namespace

bool Entry::has_expired() const {
  const std::int64_t now = clock_now();
  return failure_terms &&
         (now < failure_terms->created || now - failure_terms->lifetime > failure_terms->created);
}

std::string encode_entry(const Entry& entry) {
  Packer packer;
  packer(entry, *entry.inspection);
  return header_for(packer.bytes) + packer.bytes;
}

std::optional<Entry> decode_entry(std::string_view bytes) {
  const std::string_view body = bytes.substr(bytes.find('\n') + 1);
  if (!bytes.starts_with(header_for(body))) return std::nullopt;
  Entry entry;
  Inspection inspection;
  Unpacker unpacker(body);
  unpacker(entry, inspection);
  unpacker.expect(has_known_phase(inspection.diagnosis) && has_known_phase(inspection.doubt));
  unpacker.expect(!entry.failure_terms || entry.failure_terms->lifetime > 0);
  for (const auto& [name, architecture] : inspection.architectures) {
    unpacker.expect(is_valid_name(name) && has_known_phase(architecture.failure));
  }
  if (!unpacker.is_whole()) return std::nullopt;
  entry.inspection = std::make_shared<const Inspection>(std::move(inspection));
  return entry;
}

}  // namespace archreg
