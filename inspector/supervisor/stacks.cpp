#include "inspector/supervisor/stacks.hpp"

#include <elf.h>
#include <elfutils/libdwfl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <cstring>

#include "inspector/supervisor/proc.hpp"
#include "support/demangle.hpp"

namespace archreg {
namespace {

constexpr std::size_t most_frames = 64;

int no_debug_information(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                         GElf_Word, char**) {
  return -1;
}

const Dwfl_Callbacks callbacks{.find_elf = dwfl_linux_proc_find_elf,
                               .find_debuginfo = no_debug_information};

bool transfer_registers(__ptrace_request request, pid_t thread, user_regs_struct& registers) {
  iovec buffer{&registers, sizeof registers};
  return ptrace(request, thread, NT_PRSTATUS, &buffer) == 0;
}

#if defined(__x86_64__)
auto& instruction_pointer(user_regs_struct& registers) { return registers.rip; }
auto& stack_pointer(user_regs_struct& registers) { return registers.rsp; }
void undo_call(pid_t thread, user_regs_struct& registers) {
  const std::string top = proc::read_memory(thread, registers.rsp, sizeof registers.rip);
  std::memcpy(&registers.rip, top.data(), top.size());
  registers.rsp += sizeof registers.rip;
}
#elif defined(__aarch64__)
auto& instruction_pointer(user_regs_struct& registers) { return registers.pc; }
auto& stack_pointer(user_regs_struct& registers) { return registers.sp; }
void undo_call(pid_t, user_regs_struct& registers) { registers.pc = registers.regs[30]; }
#else
#error "archreg takes stacks on x86-64 and AArch64 only"
#endif

// libdw answers with the nearest module, even for an address beyond its end.
Dwfl_Module* module_at(Dwfl* session, Dwarf_Addr address) {
  Dwfl_Module* module = dwfl_addrmodule(session, address);
  Dwarf_Addr end = 0;
  dwfl_module_info(module, nullptr, nullptr, &end, nullptr, nullptr, nullptr, nullptr);
  return address < end ? module : nullptr;
}

Frame describe_address(Dwfl* session, Dwarf_Addr address, bool is_return_address) {
  // A return address may already belong to the next function.
  const Dwarf_Addr inside = is_return_address ? address - 1 : address;
  Dwfl_Module* module = module_at(session, inside);
  if (module == nullptr) return {.offset = address};
  Dwarf_Addr start = 0;
  const char* object =
      dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr);
  Frame frame{replace_all(object, "\\012", "\n"), address - start};
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* name =
      dwfl_module_addrinfo(module, inside, &offset, &symbol, nullptr, nullptr, nullptr);
  // In a stripped object the nearest symbol is often some other function.
  if (name != nullptr && offset < symbol.st_size) {
    frame.function = demangle(std::string(name, std::strcspn(name, "@")));
    frame.function_offset = offset + (address - inside);
  }
  return frame;
}

int add_frame(Dwfl_Frame* state, void* argument) {
  Unwound& unwound = *static_cast<Unwound*>(argument);
  Dwarf_Addr address = 0;
  bool is_exact = false;
  if (!dwfl_frame_pc(state, &address, &is_exact)) return DWARF_CB_ABORT;
  // Only the first frame, a signal's trampoline and the frame below that have exact addresses.
  if (is_exact && !unwound.frames.empty()) {
    unwound.interrupted_frame = unwound.frames.size();
    unwound.interrupted_address = address;
  }
  unwound.frames.push_back(
      describe_address(dwfl_thread_dwfl(dwfl_frame_thread(state)), address, !is_exact));
  return unwound.frames.size() < most_frames ? DWARF_CB_OK : DWARF_CB_ABORT;
}

}  // namespace

Unwinder::Unwinder(pid_t any_thread) : session_(dwfl_begin(&callbacks), dwfl_end) {
  if (!session_ || dwfl_linux_proc_report(session_.get(), any_thread) != 0 ||
      dwfl_report_end(session_.get(), nullptr, nullptr) != 0 ||
      dwfl_linux_proc_attach(session_.get(), any_thread, /*assume_ptrace_stopped=*/true) != 0) {
    session_.reset();
  }
}

Unwound Unwinder::unwind(pid_t thread) const {
  Unwound unwound;
  user_regs_struct registers{};
  if (!session_ || !transfer_registers(PTRACE_GETREGSET, thread, registers)) return unwound;

  // A call through a bad pointer lands where no unwind table is. Its caller is what matters.
  const std::uint64_t target = instruction_pointer(registers);
  const bool is_wild_call = module_at(session_.get(), target) == nullptr;
  if (is_wild_call) {
    user_regs_struct before_call = registers;
    undo_call(thread, before_call);
    transfer_registers(PTRACE_SETREGSET, thread, before_call);
  }
  dwfl_getthread_frames(session_.get(), thread, add_frame, &unwound);
  if (is_wild_call) {
    transfer_registers(PTRACE_SETREGSET, thread, registers);
    unwound.frames.insert(unwound.frames.begin(), Frame{.offset = target});
    unwound.interrupted_frame.reset();
  }
  return unwound;
}

std::uint64_t next_instruction(pid_t stopped_thread) {
  user_regs_struct registers{};
  transfer_registers(PTRACE_GETREGSET, stopped_thread, registers);
  return instruction_pointer(registers);
}

bool is_stack_overflow(pid_t thread, std::uint64_t address) {
  user_regs_struct registers{};
  if (!transfer_registers(PTRACE_GETREGSET, thread, registers)) return false;
  const std::uint64_t top = stack_pointer(registers);
  // A fault above the stack pointer is an overflow only if the pointer itself has left the stack.
  if (address < top) return top - address <= 4096;
  return address - top <= 65536 && address != instruction_pointer(registers);
}

}  // namespace archreg
