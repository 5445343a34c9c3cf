#include "gramian/formula/calendar.hpp"

#include <chrono>

#include "gramian/formula/blocks.hpp"

namespace gramian {
namespace {

std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0); }
std::int64_t floor_mod(std::int64_t a, std::int64_t b) { return a % b + (a % b < 0 ? b : 0); }

std::int64_t field_of(std::int64_t seconds, Field field) {
  namespace chrono = std::chrono;
  const std::int64_t days = floor_div(seconds, 86'400), clock = floor_mod(seconds, 86'400);
  if (field == Field::hour) return clock / 3600;
  if (field == Field::minute) return clock / 60 % 60;
  if (field == Field::second) return clock % 60;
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
  for_each_block(0, std::ssize(ticks), 50, [&](auto first, int rows) {
    for (auto i = first; i < first + rows; ++i)
      out[i] = field_of(floor_div(ticks[i], per_second), field);
  });
}

}  // namespace gramian
