// Reads Arrow's C data interface, so that Polars and PyArrow need not know of each other.
#include "bindings/arrow.hpp"

#include <map>

namespace gramian::bindings {
namespace {

// The layouts are fixed by the interface's specification.
struct ArrowSchema {
  const char *format, *name, *metadata;
  std::int64_t flags, n_children;
  ArrowSchema **children, *dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray **children, *dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

// An empty struct for the producer to fill. The interface allows it to be moved.
template <class T>
struct Received : T {
  Received() : T{} {}
  Received(Received&& other) : T(other) { other.release = nullptr; }
  ~Received() {
    if (this->release) this->release(this);
  }
};

// The metadata is a count of pairs, and then each key and each value after its length.
bool is_extension(const ArrowSchema& schema) {
  const char* next = schema.metadata;
  if (!next) return false;
  const auto take_integer = [&next] {
    const auto value = read<std::int32_t>(reinterpret_cast<const std::byte*>(next));
    next += sizeof value;
    return value;
  };
  const auto take_text = [&] {
    const std::int32_t length = take_integer();
    return std::string_view(std::exchange(next, next + length), length);
  };
  for (std::int32_t pairs = take_integer(); pairs > 0; --pairs) {
    if (take_text() == "ARROW:extension:name") return true;
    take_text();
  }
  return false;
}

// The format of a dictionary or an extension type is only that of its storage.
std::string_view format_of(const ArrowSchema& schema) {
  if (is_extension(schema)) return "extension";
  return schema.dictionary ? "dictionary" : schema.format;
}

// Calls begin(schema) and then, if that returns true, take(array) for each array that has rows.
template <class Begin, class Take>
void read_arrays(py::handle source, std::vector<py::object>& owners, Begin begin, Take take) {
  const py::object open = py::getattr(source, "__arrow_c_stream__", py::none());
  if (open.is_none()) {
    const auto [schema, array] =
        source.attr("__arrow_c_array__")().cast<std::pair<py::capsule, py::capsule>>();
    const ArrowArray& only = *array.get_pointer<ArrowArray>();
    if (begin(*schema.get_pointer<ArrowSchema>()) && only.length > 0) take(only);
    owners.push_back(array);
    return;
  }
  const py::capsule capsule = open();
  auto* const stream = capsule.get_pointer<ArrowArrayStream>();
  const auto check = [stream](int status) {
    if (status == 0) return;
    const char* reason = stream->get_last_error(stream);
    throw py::value_error(std::string("cannot read the Arrow column: ") + (reason ? reason : ""));
  };
  Received<ArrowSchema> schema;
  check(stream->get_schema(stream, &schema));
  if (!begin(schema)) return;
  using Arrays = std::vector<Received<ArrowArray>>;
  auto* const arrays = new Arrays;
  owners.push_back(py::capsule(arrays, [](void* held) { delete static_cast<Arrays*>(held); }));
  while (true) {
    Received<ArrowArray> next;
    check(stream->get_next(stream, &next));
    if (!next.release) return;
    if (next.length > 0) take(arrays->emplace_back(std::move(next)));
  }
}

// An array whose entries have `size` bytes, or one bit if that is 0, as the rows from `first` on.
Segment segment_of(const ArrowArray& array, std::int64_t first, int size) {
  const auto buffer = [&](int i) { return static_cast<const std::byte*>(array.buffers[i]); };
  const Strided values{buffer(1), size, size == 0 ? 0 : -1};
  const Strided validity{array.null_count != 0 ? buffer(0) : nullptr, 0, 0};
  return {first, first + array.length, values.skip(array.offset), validity.skip(array.offset)};
}

// Of a number or a time.
std::optional<Type> type_of(std::string_view format) {
  static constexpr std::pair<std::string_view, Type> kTypes[]{
      {"g", Type::f64},   {"l", Type::i64},   {"f", Type::f32},  {"b", Type::bit},
      {"c", Type::i8},    {"s", Type::i16},   {"i", Type::i32},  {"e", Type::f16},
      {"C", Type::u8},    {"S", Type::u16},   {"I", Type::u32},  {"L", Type::u64},
      {"tdD", Type::i32}, {"tdm", Type::i64}, {"ts", Type::i64}, {"tD", Type::i64}};
  for (const auto& [code, type] : kTypes) {
    if (code[0] == 't' ? format.starts_with(code) : format == code) return type;
  }
  return {};
}

}  // namespace

std::pair<View, std::string> view_of_arrow(py::handle source) {
  View view;
  std::string format;
  const auto begin = [&](const ArrowSchema& schema) {
    const std::optional<Type> type = type_of(format = format_of(schema));
    if (type) view.columns.push_back({*type, false, {1}, {}});
    return type.has_value();
  };
  read_arrays(source, view.owners, begin, [&](const ArrowArray& array) {
    Column& column = view.columns[0];
    column.segments.push_back(segment_of(array, view.rows, element_size(column.type)));
    view.rows += array.length;
  });
  return {std::move(view), std::move(format)};
}

std::vector<TextSegment> texts_of_arrow(py::handle source, std::vector<py::object>& owners) {
  using Layout = TextSegment::Layout;
  static const std::map<std::string, std::pair<Layout, int>> layouts{
      {"u", {Layout::offsets32, 4}}, {"U", {Layout::offsets64, 8}}, {"vu", {Layout::views, 16}},
      {"z", {Layout::offsets32, 4}}, {"Z", {Layout::offsets64, 8}}, {"vz", {Layout::views, 16}}};
  std::vector<TextSegment> segments;
  auto found = layouts.end();
  const auto begin = [&](const ArrowSchema& schema) {
    found = layouts.find(std::string(format_of(schema)));
    if (found == layouts.end()) throw py::type_error("need an Arrow column of strings");
    return true;
  };
  read_arrays(source, owners, begin, [&](const ArrowArray& array) {
    const auto [layout, size] = found->second;
    const std::int64_t first = segments.empty() ? 0 : segments.back().entries.end;
    segments.push_back({layout, segment_of(array, first, size), array.buffers + 2});
  });
  return segments;
}

}  // namespace gramian::bindings
