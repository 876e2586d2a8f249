#include "registry/cache/entry.hpp"

#include <fmt/format.h>

#include "diagnosis/protocol/observation_packing.hpp"

namespace archreg {

// A cause is stored by its name, so that the table of causes can be reordered.
template <typename Archive>
void each_field(Archive& archive, Diagnosis& it) {
  std::string cause(name_of(it.cause));
  archive.fields(Field{1, cause}, Field{2, it.culprit}, Field{3, it.summary}, Field{4, it.remedy},
                 Field{5, it.facts}, Field{6, it.proven}, Field{7, it.is_warning},
                 Field{8, it.phase}, Field{9, it.backtrace}, Field{10, it.other_threads},
                 Field{11, it.is_known_error}, Field{12, it.tries});
  if constexpr (std::is_same_v<Archive, Unpacker>) {
    it.cause = cause_named(cause).value_or(Cause::unknown);
    archive.expect(name_of(it.cause) == cause);
    archive.expect(!it.phase || (*it.phase >= Phase::start && *it.phase <= Phase::exit));
  }
}
ARCHREG_PACKED(Serving, Field{1, it.implementation}, Field{2, it.resolved_as}, Field{3, it.via})
ARCHREG_PACKED(Described, Field{1, it.capabilities}, Field{2, it.unconverted}, Field{3, it.serving})
ARCHREG_PACKED(Architecture, Field{1, it.description}, Field{2, it.failure},
               Field{3, it.capabilities_if_fixed}, Field{4, it.is_listed},
               Field{5, it.is_inspected}, Field{6, it.is_provided})
ARCHREG_PACKED(Unlisted, Field{1, it.names.text}, Field{2, it.types_without_class.text},
               Field{3, it.types_with_unknown_class.text}, Field{4, it.usual_names.text})
template <typename Archive>
void each_field(Archive& archive, StageOutcome& it) {
  archive.fields(Field{1, it.state}, Field{2, it.reason}, Field{3, it.needs_device},
                 Field{4, it.is_waived}, Field{5, it.is_too_close}, Field{6, it.is_absent});
  if constexpr (std::is_same_v<Archive, Unpacker>) archive.expect(it.state <= StageState::failed);
}
ARCHREG_PACKED(MemoryNeed, Field{1, it.weights_bytes}, Field{2, it.kv_bytes_per_token},
               Field{3, it.kv_bytes}, Field{4, it.context_length}, Field{5, it.devices},
               Field{6, it.device_bytes}, Field{7, it.usable_bytes}, Field{8, it.activation_bytes},
               Field{9, it.runtime_bytes}, Field{10, it.kv_available_bytes},
               Field{11, it.kv_tokens}, Field{12, it.max_context_length}, Field{13, it.error_bytes},
               Field{14, it.needed_bytes}, Field{15, it.host_free_bytes},
               Field{16, it.shared_memory_bytes}, Field{17, it.model_context_length},
               Field{18, it.device_count}, Field{19, it.most_usable_bytes},
               Field{20, it.least_kv_bytes})
ARCHREG_PACKED(Leads, Field{1, it.options}, Field{2, it.tries}, Field{3, it.resorts},
               Field{4, it.savings})
ARCHREG_PACKED(DescribedGpu, Field{1, it.name}, Field{2, it.memory_bytes}, Field{3, it.is_assumed})
ARCHREG_PACKED(FirstRequests, Field{1, it.serves}, Field{2, it.template_source},
               Field{3, it.remarks})
ARCHREG_PACKED(Rehearsal, Field{1, it.stages[0]}, Field{2, it.stages[1]}, Field{3, it.stages[2]},
               Field{4, it.stages[3]}, Field{5, it.refusal}, Field{6, it.warnings},
               Field{7, it.memory}, Field{8, it.gpu}, Field{9, it.loaded_parameters},
               Field{10, it.all_parameters}, Field{11, it.architecture}, Field{12, it.refused_file},
               Field{13, it.why_unconfined}, Field{14, it.breakage}, Field{15, it.is_offered},
               Field{16, it.stages[4]}, Field{17, it.close_call}, Field{18, it.stages[5]},
               Field{19, it.serving}, Field{20, it.opened_files}, Field{21, it.leads})
ARCHREG_PACKED(Inspection, Field{1, it.outcome}, Field{2, it.architectures},
               Field{3, it.has_every_name}, Field{4, it.unlisted}, Field{5, it.types_without_class},
               Field{6, it.types_with_unknown_class}, Field{7, it.formats}, Field{8, it.version},
               Field{9, it.diagnosis}, Field{10, it.doubt}, Field{11, it.peak_memory},
               Field{12, it.longest_wait}, Field{13, it.can_rehearse}, Field{14, it.rehearsals})
ARCHREG_PACKED(Stamp, Field{1, it.kind}, Field{2, it.device}, Field{3, it.inode}, Field{4, it.size},
               Field{5, it.modified}, Field{6, it.changed})
ARCHREG_PACKED(Input, Field{1, it.path}, Field{2, it.stamp}, Field{3, it.digest},
               Field{4, it.is_settled})
ARCHREG_PACKED(FailureTerms, Field{1, it.environment}, Field{2, it.limits}, Field{3, it.created},
               Field{4, it.lifetime})
ARCHREG_PACKED(Entry, Field{1, it.kind}, Field{2, it.path}, Field{3, it.key},
               Field{4, it.conditions}, Field{5, it.variables}, Field{6, it.inputs},
               Field{7, it.user}, Field{8, it.failure_terms})

namespace {

std::string header_for(std::string_view body) {
  return fmt::format("archreg-cache {} {:016x}\n", cache_format, checksum(body));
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
  unpacker.expect(!entry.failure_terms || entry.failure_terms->lifetime > 0);
  for (const auto& [name, architecture] : inspection.architectures) {
    unpacker.expect(is_valid_name(name));
  }
  if (!unpacker.is_whole()) return std::nullopt;
  entry.inspection = std::make_shared<const Inspection>(std::move(inspection));
  return entry;
}

}  // namespace archreg
