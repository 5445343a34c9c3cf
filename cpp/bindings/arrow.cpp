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

// An empty struct for the producer to fill, and the object that will release it.
template <class T>
std::pair<T*, py::capsule> receptacle() {
  T* const empty = new T{};
  return {empty, py::capsule(empty, [](void* pointer) {
            const std::unique_ptr<T> filled(static_cast<T*>(pointer));
            if (filled->release) filled->release(filled.get());
          })};
}

// Starts the view's column, if the schema is of a type that is read.
std::string begin_column(const ArrowSchema& schema, View& view) {
  static const std::map<std::string, Type> types{
      {"g", Type::f64},   {"f", Type::f32},   {"e", Type::f16},  {"b", Type::bit},
      {"c", Type::i8},    {"s", Type::i16},   {"i", Type::i32},  {"l", Type::i64},
      {"C", Type::u8},    {"S", Type::u16},   {"I", Type::u32},  {"L", Type::u64},
      {"tdD", Type::i32}, {"tdm", Type::i64}, {"ts", Type::i64}, {"tD", Type::i64}};
  const std::string format = schema.dictionary ? "dictionary" : schema.format;
  auto found = types.find(format);
  if (found == types.end() && format.starts_with('t')) found = types.find(format.substr(0, 2));
  if (found != types.end()) view.columns.push_back({found->second, false, {1}, {}});
  return format;
}

void append(const ArrowArray& array, py::object owner, View& view) {
  if (array.length == 0 || view.columns.empty()) return;
  Column& column = view.columns[0];
  const auto buffer = [&](int i) { return static_cast<const std::byte*>(array.buffers[i]); };
  const int size = column.type == Type::f16 ? 2 : column.native_size();
  const Strided values{buffer(1), size, column.type == Type::bit ? 0 : -1};
  const Strided validity{array.null_count != 0 ? buffer(0) : nullptr, 0, 0};
  column.segments.push_back({view.rows, view.rows + array.length, values.skip(array.offset),
                             validity.skip(array.offset)});
  view.rows += array.length;
  view.owners.push_back(std::move(owner));
}

}  // namespace

std::pair<View, std::string> view_of_arrow(py::handle source) {
  View view;
  if (!py::hasattr(source, "__arrow_c_stream__")) {
    const auto [schema, array] =
        source.attr("__arrow_c_array__")().cast<std::pair<py::capsule, py::capsule>>();
    std::string format = begin_column(*schema.get_pointer<ArrowSchema>(), view);
    append(*array.get_pointer<ArrowArray>(), array, view);
    return {std::move(view), std::move(format)};
  }
  const py::capsule capsule = source.attr("__arrow_c_stream__")();
  auto* const stream = capsule.get_pointer<ArrowArrayStream>();
  const auto check = [stream](int status) {
    if (status == 0) return;
    const char* reason = stream->get_last_error(stream);
    throw py::value_error(std::string("cannot read the Arrow column: ") + (reason ? reason : ""));
  };
  const auto [schema, schema_owner] = receptacle<ArrowSchema>();
  check(stream->get_schema(stream, schema));
  std::string format = begin_column(*schema, view);
  while (!view.columns.empty()) {
    const auto [array, owner] = receptacle<ArrowArray>();
    check(stream->get_next(stream, array));
    if (!array->release) break;
    append(*array, owner, view);
  }
  return {std::move(view), std::move(format)};
}

}  // namespace gramian::bindings
