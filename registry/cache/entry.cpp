#include "registry/cache/entry.hpp"

#include <fmt/format.h>

#include "inspector/process/observation_packing.hpp"
#include "inspector/protocol/value_json.hpp"

template <>
struct nlohmann::adl_serializer<std::shared_ptr<const archreg::Inspection>> {
  static void to_json(json& packed, const std::shared_ptr<const archreg::Inspection>& value);
  static void from_json(const json& packed, std::shared_ptr<const archreg::Inspection>& value);
};

namespace archreg {

ARCHREG_PACKED(Diagnosis, cause, culprit, summary, remedy, facts, proven, is_warning, phase,
               backtrace, other_threads)
ARCHREG_PACKED(Architecture, capabilities, failure, capabilities_if_fixed)
ARCHREG_PACKED(Inspection, outcome, architectures, has_every_name, formats, version, diagnosis,
               peak_memory, longest_wait)

// An engine has thousands of inputs, so they are rows without names.
static void to_json(nlohmann::json& row, const Input& input) {
  const Stamp& stamp = input.stamp;
  row = {input.path,  input.digest, input.is_settled, stamp.kind,   stamp.device,
         stamp.inode, stamp.size,   stamp.modified,   stamp.changed};
}

static void from_json(const nlohmann::json& row, Input& input) {
  Stamp& stamp = input.stamp;
  std::size_t column = 0;
  const auto take = [&](auto&... fields) { (row.at(column++).get_to(fields), ...); };
  take(input.path, input.digest, input.is_settled, stamp.kind, stamp.device, stamp.inode,
       stamp.size, stamp.modified, stamp.changed);
}

ARCHREG_PACKED(Entry, kind, path, key, conditions, variables, inputs, user, limits, created,
               lifetime, inspection)

namespace {

std::string header_for(std::string_view body) {
  return fmt::format("archreg-cache 1 {:016x}\n", checksum(body));
}

}  // namespace

bool Entry::has_expired() const {
  const std::int64_t now = clock_now();
  return lifetime != 0 && (now < created || now - created > lifetime);
}

std::string encode_entry(const Entry& entry) {
  const std::string body = pack(entry);
  return header_for(body) + body;
}

std::optional<Entry> decode_entry(std::string_view bytes) {
  const std::string_view body = bytes.substr(bytes.find('\n') + 1);
  if (!bytes.starts_with(header_for(body))) return std::nullopt;
  return unpack<Entry>(body);
}

}  // namespace archreg

void nlohmann::adl_serializer<std::shared_ptr<const archreg::Inspection>>::to_json(
    json& packed, const std::shared_ptr<const archreg::Inspection>& value) {
  packed = *value;
}

void nlohmann::adl_serializer<std::shared_ptr<const archreg::Inspection>>::from_json(
    const json& packed, std::shared_ptr<const archreg::Inspection>& value) {
  value = std::make_shared<const archreg::Inspection>(packed.get<archreg::Inspection>());
}
