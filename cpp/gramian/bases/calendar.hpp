// The fields of dates and times, in the Gregorian calendar.
#pragma once

#include <cstdint>
#include <span>

namespace gramian {

enum class Field { year, quarter, month, day, hour, minute, second, weekday, day_of_year };

// `ticks` count from 1970. Monday is 0, as in pandas; days, months and quarters start at 1.
void calendar_fields(std::span<const std::int64_t> ticks, std::int64_t per_second, Field field,
                     std::int64_t* out);

}  // namespace gramian
