#include "gramian/base/target.hpp"

#include <atomic>
#include <stdexcept>

#ifdef GRAMIAN_X86
#include <cpuid.h>
#endif

namespace gramian {
namespace {

#ifdef GRAMIAN_X86
struct Cpuid {
  // All zeros for a leaf that the processor lacks.
  explicit Cpuid(unsigned leaf) { __get_cpuid_count(leaf, 0, &eax, &ebx, &ecx, &edx); }
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// The registers that the operating system saves. It needs OSXSAVE.
unsigned saved_registers() {
  unsigned low, high;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

// The kernels are compiled for whole levels of the x86-64 psABI, so the compiler may use any of a
// level's extensions, and a virtual machine may mask any one of them.
bool runs_level_3() {
  constexpr unsigned kLevel2 =
      bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B;
  constexpr unsigned kXmmAndYmm = 0x6;
  return has_all(Cpuid(1).ecx, kLevel2 | bit_AVX | bit_FMA | bit_F16C | bit_MOVBE | bit_OSXSAVE) &&
         has_all(Cpuid(7).ebx, bit_AVX2 | bit_BMI | bit_BMI2) &&
         has_all(Cpuid(0x80000001).ecx, bit_LAHF_LM | bit_LZCNT) &&
         has_all(saved_registers(), kXmmAndYmm);
}

bool runs_level_4() {
  constexpr unsigned kAvx512 =
      bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL;
  constexpr unsigned kMasksAndZmm = 0xe0;
  return runs_level_3() && has_all(Cpuid(7).ebx, kAvx512) &&
         has_all(saved_registers(), kMasksAndZmm);
}
#endif

std::atomic<Target> active{static_cast<Target>(supported_targets().size() - 1)};

}  // namespace

Target active_target() { return active.load(std::memory_order_relaxed); }

std::vector<std::string> supported_targets() {
#if defined(__aarch64__)
  return {"neon"};
#else
  std::vector<std::string> names{"baseline"};
#ifdef GRAMIAN_X86
  if (runs_level_3()) names.emplace_back("avx2");
  if (runs_level_4()) names.emplace_back("avx512");
#endif
  return names;
#endif
}

void set_target(const std::string& name) {
  const auto names = supported_targets();
  std::string choices;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name || (i == 0 && name == "baseline")) {
      active = static_cast<Target>(i);
      return;
    }
    choices += (i ? ", " : "") + names[i];
  }
  throw std::invalid_argument("GRAMIAN_SIMD: this processor has no target '" + name +
                              "'; choose from " + choices);
}

}  // namespace gramian
