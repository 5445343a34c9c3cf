#include "gramian/base/cores.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#ifdef __linux__
#include <sched.h>
#endif

namespace gramian {
namespace {

using std::string;

#ifdef _WIN32
constexpr char kReadMode[] = "rb";  // An unknown letter would end the process.
#else
constexpr char kReadMode[] = "re";  // Child processes do not inherit the file.
#endif

// Empty if the file cannot be read.
string contents(const string& path) {
  string text;
  if (std::FILE* file = std::fopen(path.c_str(), kReadMode)) {
    char buffer[4096];
    while (const std::size_t size = std::fread(buffer, 1, sizeof buffer, file)) {
      text.append(buffer, size);
    }
    std::fclose(file);
  }
  return text;
}

std::vector<string> split(const string& text, char separator) {
  std::vector<string> parts(1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

bool lists_cpu(const string& controllers) {
  return ("," + controllers + ",").find(",cpu,") != string::npos;
}

// A line of /proc/self/cgroup is "number:controllers:path". Version 2 lists no controllers.
std::optional<string> own_group(const string& root, int version) {
  for (const string& line : split(contents(root + "/proc/self/cgroup"), '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() >= 3 && (version == 2 ? fields[1].empty() : lists_cpu(fields[1]))) {
      return line.substr(fields[0].size() + fields[1].size() + 2);  // A path may hold colons.
    }
  }
  return std::nullopt;
}

// A group may run for `quota` microseconds in each `period`. Without a limit, the quota is "max"
// in version 2 and -1 in version 1.
std::optional<double> quota_in(const string& folder, int version) {
  const string text = version == 2 ? contents(folder + "/cpu.max")
                                   : contents(folder + "/cpu.cfs_quota_us") + " " +
                                         contents(folder + "/cpu.cfs_period_us");
  long long quota = 0, period = 0;
  if (std::sscanf(text.c_str(), "%lld %lld", &quota, &period) != 2 || quota <= 0 || period <= 0) {
    return std::nullopt;
  }
  return static_cast<double>(quota) / static_cast<double>(period);
}

// The folders of a group and its ancestors, in a mount that shows the hierarchy from `top` down.
std::vector<string> folders_of(const string& group, const string& top, const string& mount_point) {
  std::vector<string> folders{mount_point};
  const string prefix = top == "/" ? top : top + "/";
  if (group.starts_with(prefix)) {
    for (const string& name : split(group.substr(prefix.size()), '/')) {
      folders.push_back(folders.back() + "/" + name);
    }
  }
  return folders;
}

// A quota can change while a process runs, but reading it costs as much as a small job. No lock
// is held, so a fork can leave none behind.
int recent_quota() {
  using namespace std::chrono;
  static std::atomic<int> cores = INT_MAX;
  static std::atomic<long long> second_read = -1;
  const auto now = duration_cast<seconds>(steady_clock::now().time_since_epoch()).count();
  if (second_read != now) {
    cores = static_cast<int>(std::min<double>(std::ceil(cpu_quota().value_or(INT_MAX)), INT_MAX));
    second_read = now;
  }
  return cores;
}

}  // namespace

std::optional<double> cpu_quota(const string& root) {
  std::optional<double> least;
  for (const string& line : split(contents(root + "/proc/self/mountinfo"), '\n')) {
    // A line is "number parent device top mount-point ... - type source options".
    const auto fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const string& type = fields[fields.size() - 3];
    if (type != "cgroup2" && !(type == "cgroup" && lists_cpu(fields.back()))) continue;
    const int version = type == "cgroup2" ? 2 : 1;
    const auto group = own_group(root, version);
    if (!group) continue;
    for (const string& folder : folders_of(*group, fields[3], root + fields[4])) {
      const auto quota = quota_in(folder, version);
      if (quota && (!least || *quota < *least)) least = quota;
    }
  }
  return least;
}

int default_threads() {
  int count = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
#endif
  count = std::min(count, recent_quota());
  if (const char* text = std::getenv("OMP_NUM_THREADS")) {
    const long limit = std::strtol(text, nullptr, 10);
    if (limit > 0 && limit < count) count = static_cast<int>(limit);
  }
  return std::max(count, 1);
}

}  // namespace gramian
