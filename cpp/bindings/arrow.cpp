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

std::string format_of(const ArrowSchema& schema) {
  return schema.dictionary ? "dictionary" : schema.format;
}

// Calls begin(format) and then, if that returns true, take(array) for each array that has rows.
template <class Begin, class Take>
void read_arrays(py::handle source, std::vector<py::object>& owners, Begin begin, Take take) {
  const auto keep = [&](const ArrowArray& array, py::object owner) {
    if (array.length == 0) return;
    take(array);
    owners.push_back(std::move(owner));
  };
  static const py::handle kStream = PyUnicode_InternFromString("__arrow_c_stream__");
  const py::object open = py::getattr(source, kStream, py::none());
  if (open.is_none()) {
    const auto [schema, array] =
        source.attr("__arrow_c_array__")().cast<std::pair<py::capsule, py::capsule>>();
    if (begin(format_of(*schema.get_pointer<ArrowSchema>()))) {
      keep(*array.get_pointer<ArrowArray>(), array);
    }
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
  if (!begin(format_of(schema))) return;
  for (;;) {
    using Array = Received<ArrowArray>;
    Array next;
    check(stream->get_next(stream, &next));
    if (!next.release) return;
    Array* const array = new Array(std::move(next));
    keep(*array, py::capsule(array, [](void* held) { delete static_cast<Array*>(held); }));
  }
}

// An array whose entries have `size` bytes, or one bit if that is 0, as the rows from `first` on.
Segment segment_of(const ArrowArray& array, std::int64_t first, int size) {
  const auto buffer = [&](int i) { return static_cast<const std::byte*>(array.buffers[i]); };
  const Strided values{buffer(1), size, size == 0 ? 0 : -1};
  const Strided validity{array.null_count != 0 ? buffer(0) : nullptr, 0, 0};
  return {first, first + array.length, values.skip(array.offset), validity.skip(array.offset)};
}

}  // namespace

std::pair<View, std::string> view_of_arrow(py::handle source) {
  static const std::map<std::string, Type> types{
      {"g", Type::f64},   {"f", Type::f32},   {"e", Type::f16},  {"b", Type::bit},
      {"c", Type::i8},    {"s", Type::i16},   {"i", Type::i32},  {"l", Type::i64},
      {"C", Type::u8},    {"S", Type::u16},   {"I", Type::u32},  {"L", Type::u64},
      {"tdD", Type::i32}, {"tdm", Type::i64}, {"ts", Type::i64}, {"tD", Type::i64}};
  View view;
  std::string format;
  const auto begin = [&](std::string found_format) {
    format = std::move(found_format);
    auto found = types.find(format);
    if (found == types.end() && format.starts_with('t')) found = types.find(format.substr(0, 2));
    if (found != types.end()) view.columns.push_back({found->second, false, {1}, {}});
    return found != types.end();
  };
  read_arrays(source, view.owners, begin, [&](const ArrowArray& array) {
    Column& column = view.columns[0];
    const int size = column.type == Type::f16 ? 2 : column.native_size();
    column.segments.push_back(segment_of(array, view.rows, size));
    view.rows += array.length;
  });
  return {std::move(view), std::move(format)};
}

std::vector<TextSegment> texts_of_arrow(py::handle source, std::vector<py::object>& owners) {
  using Layout = TextSegment::Layout;
  static const std::map<std::string, std::pair<Layout, int>> layouts{
      {"u", {Layout::offsets32, 4}}, {"U", {Layout::offsets64, 8}}, {"vu", {Layout::views, 16}}};
  std::vector<TextSegment> segments;
  auto found = layouts.end();
  const auto begin = [&](const std::string& format) {
    found = layouts.find(format);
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
