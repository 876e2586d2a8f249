#include "diagnosis/elf/elf_file.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include <archreg/plugin.h>

#include "diagnosis/elf/elf_handle.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

#if defined(__x86_64__)
constexpr int own_machine = EM_X86_64;
#else
constexpr int own_machine = EM_AARCH64;
#endif

constexpr std::uint64_t most_table_bytes = 1 << 20;

std::string machine_name(int machine) {
  switch (machine) {
    case EM_X86_64:
      return "x86-64";
    case EM_386:
      return "i386";
    case EM_AARCH64:
      return "AArch64";
    case EM_ARM:
      return "ARM";
    case EM_PPC64:
      return "PowerPC64";
    case EM_S390:
      return "s390";
    case EM_RISCV:
      return "RISC-V";
    case EM_CUDA:
      return "CUDA";
    case EM_AMDGPU:
      return "AMDGPU";
    default:
      return fmt::format("ELF machine {}", machine);
  }
}

std::string what_it_is(std::string_view start) {
  if (start.empty()) return "is empty";
  if (start.starts_with("version https://git-lfs")) return "is a Git LFS pointer, not a library";
  if (start.starts_with("!<arch>")) return "is a static archive, not a shared library";
  if (start.starts_with("MZ")) return "is a Windows library, not an ELF file";
  if (start.starts_with("\xcf\xfa\xed\xfe")) return "is a macOS library, not an ELF file";
  return start.find('\0') == std::string::npos ? "is a text file, not an ELF library"
                                               : "is not an ELF file";
}

class Reader {
 public:
  explicit Reader(ElfFile& file) : file_(file) {}

  void read() {
    if (!open()) return;
    const std::string start = bytes_at(0, sizeof(Elf64_Ehdr));
    if (!start.starts_with(ELFMAG)) return reject(Defect::not_elf, what_it_is(start));
    if (start.size() < sizeof(Elf64_Ehdr)) return reject_as_truncated(sizeof(Elf64_Ehdr));
    elf_ = begin_elf(descriptor_.get());
    GElf_Ehdr header{};
    if (gelf_getehdr(elf_.get(), &header) == nullptr) {
      return reject(Defect::not_elf, "has a damaged ELF header");
    }
    check_kind(header);
    read_segments(header);
  }

 private:
  void reject(Defect defect, std::string detail) {
    if (!file_.problem) file_.problem = {file_.path, defect, std::move(detail)};
  }

  void reject_as_truncated(std::uint64_t wanted) {
    reject(Defect::truncated,
           fmt::format("is truncated: it has {} bytes, and needs at least {}", size_, wanted));
  }

  bool open() {
    struct stat status{};
    const bool found = stat(file_.path.c_str(), &status) == 0;
    if (found && S_ISREG(status.st_mode)) descriptor_ = open_for_reading(file_.path);
    const int code = errno;
    size_ = status.st_size;
    if (descriptor_) return true;
    if (found && !S_ISREG(status.st_mode)) {
      reject(Defect::not_a_file, S_ISDIR(status.st_mode) ? "is a folder" : "is not a regular file");
    } else if (code == EMFILE || code == ENFILE || code == ENOMEM) {
      throw_system_error("cannot open " + file_.path, code);
    } else if (code != ENOENT && code != ENOTDIR && code != ELOOP) {
      reject(Defect::unreadable, "is unreadable: " + error_text(code));
    } else if (const std::string target = link_target(file_.path); !target.empty()) {
      reject(Defect::dangling_link, "is a dangling link to " + target);
    } else {
      reject(Defect::missing, "does not exist");
    }
    return false;
  }

  std::string bytes_at(std::uint64_t offset, std::size_t size) const {
    std::string bytes(size, '\0');
    const ssize_t count = pread(descriptor_.get(), bytes.data(), size, static_cast<off_t>(offset));
    bytes.resize(std::max<ssize_t>(count, 0));
    return bytes;
  }

  std::string string_at(std::uint64_t offset) const {
    std::string text = bytes_at(offset, 256);
    if (text.find('\0') == std::string::npos) text = bytes_at(offset, 65536);
    return text.substr(0, text.find('\0'));
  }

  Elf_Data* table(const GElf_Phdr& segment, Elf_Type type) const {
    return elf_getdata_rawchunk(elf_.get(), static_cast<std::int64_t>(segment.p_offset),
                                std::min(segment.p_filesz, most_table_bytes), type);
  }

  void check_kind(const GElf_Ehdr& header) {
    const bool is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
    if (header.e_machine != own_machine || !is_64_bit) {
      reject(Defect::foreign_cpu,
             fmt::format("is built for another CPU architecture, {}{}; this host is {}",
                         is_64_bit ? "" : "32-bit ", machine_name(header.e_machine),
                         machine_name(own_machine)));
    }
    file_.is_program = header.e_type == ET_EXEC;
    if (header.e_type != ET_DYN && header.e_type != ET_EXEC) {
      reject(Defect::not_shared, "is an object or core file, not a shared library");
    }
  }

  // A file cut inside a loaded segment may even load, and fault later, so sizes are checked here.
  void read_segments(const GElf_Ehdr& header) {
    std::uint64_t end = header.e_phoff + std::uint64_t{header.e_phnum} * header.e_phentsize;
    std::optional<GElf_Phdr> dynamic;
    for (int i = 0; i < header.e_phnum; ++i) {
      GElf_Phdr segment{};
      if (gelf_getphdr(elf_.get(), i, &segment) == nullptr) break;
      if (segment.p_type == PT_LOAD) {
        loads_.push_back(segment);
        end = std::max(end, segment.p_offset + segment.p_filesz);
      }
      if (segment.p_type == PT_NOTE) read_notes(segment);
      if (segment.p_type == PT_DYNAMIC) dynamic = segment;
      if (segment.p_type == PT_INTERP) file_.interpreter = string_at(segment.p_offset);
      if (segment.p_type == PT_GNU_STACK) {
        file_.wants_executable_stack = (segment.p_flags & PF_X) != 0;
      }
    }
    if (end > size_) reject_as_truncated(end);
    if (loads_.empty()) reject(Defect::not_elf, "has no loadable segments");
    if (dynamic && !file_.problem) read_dynamic(*dynamic);
    if (!dynamic && !file_.is_program) reject(Defect::not_elf, "has no dynamic section");
  }

  void read_notes(const GElf_Phdr& segment) {
    Elf_Data* notes = table(segment, segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
    GElf_Nhdr note{};
    std::size_t owner = 0;
    std::size_t text = 0;
    for (std::size_t at = 0; (at = gelf_getnote(notes, at, &note, &owner, &text)) != 0;) {
      const char* bytes = static_cast<const char*>(notes->d_buf);
      if (note.n_type == ARCHREG_NOTE_ARCHITECTURE && note.n_namesz == sizeof ARCHREG_NOTE_OWNER &&
          std::memcmp(bytes + owner, ARCHREG_NOTE_OWNER, note.n_namesz) == 0) {
        file_.declared_architectures.emplace_back(bytes + text,
                                                  strnlen(bytes + text, note.n_descsz));
      }
    }
  }

  std::optional<std::uint64_t> offset_of(std::uint64_t address) const {
    for (const GElf_Phdr& load : loads_) {
      if (address - load.p_vaddr < load.p_filesz) return address - load.p_vaddr + load.p_offset;
    }
    return std::nullopt;
  }

  void read_dynamic(const GElf_Phdr& segment) {
    Elf_Data* data = table(segment, ELF_T_DYN);
    std::vector<GElf_Dyn> entries;
    std::optional<std::uint64_t> strings;
    GElf_Dyn entry{};
    for (int i = 0; gelf_getdyn(data, i, &entry) != nullptr && entry.d_tag != DT_NULL; ++i) {
      if (entry.d_tag == DT_STRTAB) strings = offset_of(entry.d_un.d_ptr);
      if (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE) != 0) file_.is_program = true;
      if (entries.size() < 4096) entries.push_back(entry);
    }
    // A download that reserved its space and then stopped leaves zeros here.
    if (!strings) return reject(Defect::not_elf, "has a damaged dynamic section");
    for (const GElf_Dyn& each : entries) {
      const auto text = [&] { return string_at(*strings + each.d_un.d_val); };
      if (each.d_tag == DT_NEEDED) file_.needed.push_back(text());
      if (each.d_tag == DT_SONAME) file_.soname = text();
      if (each.d_tag == DT_RPATH) file_.rpath = split(text(), ":", EmptyPieces::keep);
      if (each.d_tag == DT_RUNPATH) file_.runpath = split(text(), ":", EmptyPieces::keep);
    }
    if (!file_.runpath.empty()) file_.rpath.clear();
  }

  ElfFile& file_;
  Descriptor descriptor_;
  std::uint64_t size_ = 0;
  ElfHandle elf_{nullptr, elf_end};
  std::vector<GElf_Phdr> loads_;
};

}  // namespace

std::string_view name_of(Defect defect) {
  constexpr std::array names{"missing", "dangling_link", "unreadable",  "not_a_file",
                             "not_elf", "truncated",     "foreign_cpu", "not_shared"};
  return names.at(static_cast<std::size_t>(defect));
}

ElfFile read_elf_file(const std::string& path) {
  ElfFile file{.path = path};
  Reader(file).read();
  return file;
}

}  // namespace archreg
