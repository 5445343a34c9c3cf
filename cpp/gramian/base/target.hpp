// Run-time choice among the SIMD targets that each *.simd.cpp file is compiled for.
#pragma once

#include <string>
#include <vector>

namespace gramian {

// On Arm the baseline is NEON.
enum class Target { baseline, avx2, avx512 };

Target active_target();
// The targets that this processor runs, slowest first.
std::vector<std::string> supported_targets();
// Throws std::invalid_argument unless `name` is among them.
void set_target(const std::string& name);

// No target has more doubles in a register, so arrays padded to this suit them all.
constexpr int kMaxLanes = 8;

}  // namespace gramian

// Declares `name()`, which returns the active target's table of kernels. A *.simd.cpp file
// defines the table as `const Table name{...}` in namespace gramian::GRAMIAN_TARGET.
#define GRAMIAN_DECLARE_TABLE(target, Table, name) \
  namespace target {                               \
  extern const Table name;                         \
  }

#ifdef GRAMIAN_X86
#define GRAMIAN_DISPATCH(Table, name)                                                    \
  GRAMIAN_DECLARE_TABLE(baseline, Table, name)                                           \
  GRAMIAN_DECLARE_TABLE(avx2, Table, name)                                               \
  GRAMIAN_DECLARE_TABLE(avx512, Table, name)                                             \
  inline const Table& name() {                                                           \
    static constexpr const Table* tables[]{&baseline::name, &avx2::name, &avx512::name}; \
    return *tables[static_cast<int>(active_target())];                                   \
  }
#else
#define GRAMIAN_DISPATCH(Table, name)          \
  GRAMIAN_DECLARE_TABLE(baseline, Table, name) \
  inline const Table& name() { return baseline::name; }
#endif
