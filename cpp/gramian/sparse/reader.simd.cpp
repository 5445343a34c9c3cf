#include "gramian/sparse/reader.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

template <class Index>
bool copy_typed(const std::byte* from, int count, Index columns, std::int32_t* __restrict out) {
  Index largest = 0;
  for (std::ptrdiff_t k = 0; k < count; ++k) {
    const Index index = read<Index>(from + k * sizeof(Index));
    largest = index > largest ? index : largest;
    out[k] = static_cast<std::int32_t>(index);
  }
  return count == 0 || largest < columns;
}

bool copy_indices(const std::byte* from, bool wide, int count, int columns, std::int32_t* out) {
  return wide ? copy_typed<std::uint64_t>(from, count, columns, out)
              : copy_typed<std::uint32_t>(from, count, columns, out);
}

int count_descents(const std::int32_t* indices, int count) {
  int descents = 0;
  for (int k = 1; k < count; ++k) descents += indices[k] <= indices[k - 1];
  return descents;
}

bool all_finite(const double* values, int count) {
  constexpr std::uint64_t kExponent = std::uint64_t{0x7ff} << 52, kOne = std::uint64_t{1} << 52;
  std::uint64_t carries = 0;  // Only the largest exponent carries into the sign's place.
  for (int k = 0; k < count; ++k) {
    carries |=
        (read<std::uint64_t>(reinterpret_cast<const std::byte*>(values + k)) & kExponent) + kOne;
  }
  return carries >> 63 == 0;
}

}  // namespace

const EntryKernels entry_kernels{copy_indices, count_descents, all_finite};

}  // namespace gramian::GRAMIAN_TARGET
