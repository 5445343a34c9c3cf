// Mostly plain loops, which the compiler vectorises for each target.
#include "gramian/keys/ordinals.hpp"

#include "gramian/base/batch.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

template <class T, class Stride>
bool load_typed(const std::byte* from, Stride stride, bool swapped, int count,
                std::uint64_t* __restrict out) {
  std::uint64_t suspect = 0;
  // The next block is read after other work, by when it can be in the cache.
  for (std::ptrdiff_t i = count; i < 2 * count; i += 64 / sizeof(T)) {
    __builtin_prefetch(
        reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(from) + i * stride));
  }
  for (std::ptrdiff_t i = 0; i < count; ++i) {
    const T value = read<T>(from + i * stride, swapped);
    out[i] = ordinal(value);
    if constexpr (std::is_floating_point_v<T>) suspect |= value != value;
    if constexpr (std::is_same_v<T, std::int64_t>) suspect |= value == kNotATime;
  }
  return suspect != 0;
}

bool load(Type type, bool swapped, const Strided& from, int count, std::uint64_t* out) {
  bool suspect = false;
  visit_native(type, [&]<class T>(T) {
    using Packed = std::integral_constant<std::ptrdiff_t, sizeof(T)>;
    suspect = from.stride == Packed{} && !swapped
                  ? load_typed<T>(from.data, Packed{}, false, count, out)
                  : load_typed<T>(from.data, from.stride, swapped, count, out);
  });
  return suspect;
}

void extend(Extent& extent, const std::uint64_t* ordinals, int count) {
  std::uint64_t least = extent.least, greatest = extent.greatest;
  std::uint64_t descents = ordinals[0] < greatest;
  for (int i = 0; i < count; ++i) {
    least = ordinals[i] < least ? ordinals[i] : least;
    greatest = ordinals[i] > greatest ? ordinals[i] : greatest;
  }
  for (int i = 1; i < count && extent.sorted; ++i) descents |= ordinals[i] < ordinals[i - 1];
  extent = {least, greatest, extent.sorted && descents == 0, extent.step};
}

std::uint64_t greatest_place(const std::uint64_t* ordinals, int count, Lattice lattice) {
  std::uint64_t greatest = 0;
  for (int i = 0; i < count; ++i) {
    const std::uint64_t place = lattice.place(ordinals[i]);
    greatest = place > greatest ? place : greatest;
  }
  return greatest;
}

void find_places(const std::uint64_t* ordinals, int count, Lattice lattice, std::uint64_t span,
                 std::int32_t* places) {
  const auto put = [&](int i, std::uint64_t place) {
    places[i] = static_cast<std::int32_t>(place < span ? place : ~std::uint64_t{0});
  };
  if (lattice.twos == 0 && lattice.inverse == 1) {  // Few targets multiply such vectors quickly.
    for (int i = 0; i < count; ++i) put(i, ordinals[i] - lattice.least);
  } else {
    for (int i = 0; i < count; ++i) put(i, lattice.place(ordinals[i]));
  }
}

void probe(const Bucket* buckets, int shift, const std::uint64_t* __restrict keys, int count,
           std::int32_t* __restrict codes, std::uint64_t* __restrict missed) {
  using Keys = xsimd::batch<std::uint64_t>;
  const Bucket* homes[kMostProbes];
  for (int i = 0; i < count; ++i) homes[i] = buckets + (hash_of(keys[i]) >> shift);
#pragma GCC unroll 4
  for (int i = 0; i < count; ++i) {
    const auto words = reinterpret_cast<const std::uint64_t*>(homes[i]);
    std::uint32_t equal = 1 << Bucket::kSlots;
    for (int k = 0; k < Bucket::kSlots; k += kLanes) {
      equal |= (Keys::load_aligned(words + k) == Keys(keys[i])).mask() << k;
    }
    codes[i] = homes[i]->codes[static_cast<unsigned>(__builtin_ctz(equal))];
  }
  using Codes = xsimd::batch<std::int32_t>;
  for (int first = 0; first < count; first += 64) {
    const int length = count - first < 64 ? count - first : 64;
    std::uint64_t bits = 0;
    int k = 0;
    for (; k + 2 * kLanes <= length; k += 2 * kLanes) {
      bits |= (Codes::load_unaligned(codes + first + k) < Codes(0)).mask() << k;
    }
    for (; k < length; ++k) bits |= std::uint64_t{codes[first + k] < 0} << k;
    missed[first / 64] = bits;
  }
}

}  // namespace

const OrdinalKernels ordinal_kernels{load, extend, greatest_place, find_places, probe};

}  // namespace gramian::GRAMIAN_TARGET
