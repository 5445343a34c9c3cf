#include "gramian/simd/target.hpp"

#include <atomic>
#include <stdexcept>
#include <xsimd/xsimd.hpp>

namespace gramian {
namespace {

std::atomic<Target> active{static_cast<Target>(supported_targets().size() - 1)};

}  // namespace

Target active_target() { return active.load(std::memory_order_relaxed); }

std::vector<std::string> supported_targets() {
#if defined(__aarch64__)
  return {"neon"};
#else
  std::vector<std::string> names{"baseline"};
#ifdef GRAMIAN_X86
  const auto cpu = xsimd::available_architectures();
  if (!cpu.fma3_avx2) return names;
  names.emplace_back("avx2");
  if (cpu.avx512f && cpu.avx512cd && cpu.avx512dq && cpu.avx512bw) names.emplace_back("avx512");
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
