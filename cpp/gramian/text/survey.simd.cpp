// The text is taken 64 bytes at a time, as masks with a bit for each byte.
#include "gramian/text/survey.hpp"

#include <cstring>

#include "gramian/simd/batch.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

using Mask = std::uint64_t;

GRAMIAN_INLINE Mask where(const char* text, char wanted) {
  using Bytes = xsimd::batch<std::uint8_t>;
  Mask found = 0;
  for (unsigned k = 0; k < 64; k += Bytes::size) {
    const Bytes bytes = Bytes::load_unaligned(reinterpret_cast<const std::uint8_t*>(text + k));
    found |= ((bytes == Bytes(wanted)).mask() & (~Mask{0} >> (64 - Bytes::size))) << k;
  }
  return found;
}

// Each bit becomes the parity of those up to it.
GRAMIAN_INLINE Mask running_parity(Mask bits) {
  for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
}

// The bit after each run of `over` that begins at one of `starts`: a carry runs through it.
GRAMIAN_INLINE Mask after_runs(Mask over, Mask starts, Mask& unfinished) {
  const Mask sum = over + ((starts & over) | unfinished);
  unfinished = sum < over;
  return sum & ~over;
}

GRAMIAN_INLINE bool is_faint(const char* begin, const char* end, char separator) {
  for (; begin < end; ++begin) {
    if (*begin > ' ' && *begin <= '~' && *begin != separator && *begin != '"') return false;
  }
  return true;
}

Survey survey(const char* text, std::int64_t size, char separator) {
  Survey found;
  std::int64_t line_start = 0, fields = 1;
  const auto end_line = [&](std::int64_t end) {
    if (found.lines++ == 0) found.fields = fields;
    if (fields != found.fields) found.fields = 0;
    found.hashed |= text[line_start] == '#';
    found.faint |= is_faint(text + line_start, text + end, separator);
    line_start = end + 1;
    fields = 1;
  };

  Mask stray = 0, at_field_start = 1, in_bare_field = 0, in_padding = 0;
  char tail[64]{};
  for (std::int64_t at = 0; at < size; at += 64) {
    const char* bytes = text + at;
    Mask present = ~Mask{0};
    if (size - at < 64) {
      bytes = static_cast<const char*>(std::memcpy(tail, bytes, size - at));
      present >>= 64 - (size - at);
    }
    Mask ends = where(bytes, '\n'), separators = where(bytes, separator) & present;
    const Mask quotes = where(bytes, '"'), unbroken = ~(ends | separators);
    Mask inside = 0;
    if (quotes || found.open_quote) {
      inside = running_parity(quotes) ^ -Mask{found.open_quote};
      separators &= ~inside;
      found.quoted = true;
      found.open_quote = inside >> 63;
    }
    const Mask field_ends = ends | separators, starts = field_ends << 1 | at_field_start;
    at_field_start = field_ends >> 63;
    stray |= inside & (ends | after_runs(unbroken, starts & ~quotes, in_bare_field));
    stray |= quotes & after_runs(where(bytes, ' ') & unbroken, starts, in_padding);
    for (; ends; ends &= ends - 1) {
      const Mask before = ends ^ (ends - 1);
      fields += __builtin_popcountll(separators & before);
      separators &= ~before;
      end_line(at + __builtin_ctzll(ends));
    }
    fields += __builtin_popcountll(separators);
  }
  if (line_start < size) end_line(size);
  if (stray || found.open_quote) found.fields = 0;
  return found;
}

}  // namespace

const TextKernels text_kernels{survey};

}  // namespace gramian::GRAMIAN_TARGET
