#include "gramian/bases/calendar.hpp"

#include <bit>
#include <chrono>
#include <limits>
#include <vector>

#include "gramian/bases/blocks.hpp"

namespace gramian {
namespace {

std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0); }
std::int64_t floor_mod(std::int64_t a, std::int64_t b) { return a % b + (a % b < 0 ? b : 0); }

std::int64_t of_clock(std::int64_t seconds, Field field) {
  return field == Field::hour ? seconds / 3600
                              : (field == Field::minute ? seconds / 60 : seconds) % 60;
}

std::int64_t of_day(std::int64_t days, Field field) {
  namespace chrono = std::chrono;
  if (field == Field::weekday) return floor_mod(days + 3, 7);
  constexpr std::int64_t kEra = 146'097;  // The days of 400 years. The library's years are short.
  const chrono::sys_days day{chrono::days(floor_mod(days, kEra))};
  const chrono::year_month_day date(day);
  if (field == Field::year) return int{date.year()} + 400 * floor_div(days, kEra);
  if (field == Field::quarter) return (unsigned{date.month()} + 2) / 3;
  if (field == Field::month) return unsigned{date.month()};
  if (field == Field::day) return unsigned{date.day()};
  return (day - chrono::sys_days(date.year() / 1 / 1)).count() + 1;
}

}  // namespace

void calendar_fields(std::span<const std::int64_t> ticks, std::int64_t per_second, Field field,
                     std::int64_t* out) {
  const std::int64_t per_day = 86'400 * per_second;
  const bool clock = field == Field::hour || field == Field::minute || field == Field::second;
  // The days of real data are few, so each is worked out once and remembered.
  struct Known {
    std::int64_t day = std::numeric_limits<std::int64_t>::min(), value = 0;
  };
  std::vector<Known> known(std::bit_ceil(std::min<std::size_t>(ticks.size() / 8, 1 << 15)));
  for_each_block(0, std::ssize(ticks), 50, [&](auto first, int rows) {
    for (auto i = first; i < first + rows; ++i) {
      if (clock) {
        out[i] = of_clock(floor_mod(floor_div(ticks[i], per_second), 86'400), field);
        continue;
      }
      const std::int64_t day = floor_div(ticks[i], per_day);
      Known& entry = known[static_cast<std::size_t>(day) & (known.size() - 1)];
      if (entry.day != day) entry = {day, of_day(day, field)};
      out[i] = entry.value;
    }
  });
}

}  // namespace gramian
