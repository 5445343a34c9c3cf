// The state of an Accumulator.
//
// It has no lock, so a fork or a signal handler cannot find one held. The state changes only
// under the GIL, in steps that cannot fail. Long work is done on a copy, whose result is put in
// place if no other thread has replaced the total meanwhile, and is redone otherwise.
#include <pybind11/detail/exception_translation.h>

#include "bindings/row_reader.hpp"

namespace gramian::bindings {
namespace {

using Shared = std::shared_ptr<Summary>;  // Never changed once shared.

class Stream {
 public:
  // Forgets any rows.
  void start(std::optional<double> halflife, int threads) {
    halflife_ = halflife.value_or(kInfinity);
    threads_ = threads;
    total_ = nullptr;
    pending_ = {};
    schema_ = py::none();
  }

  // What Python knows of the columns; None until the first rows are in.
  const py::object& schema() const { return schema_; }

  bool add(PyObject* x, PyObject* y, PyObject* weight) {
    if (!total_) return false;
    if (pending_.full() && !settle()) return false;
    const auto row = reader_->read(x, y, weight);
    return row && pending_.append(*row);
  }

  // The same for the first row, which is to have the columns of `schema`.
  bool add_first(const py::object& schema, py::handle x, py::handle y, py::handle weight) {
    RowReader reader(schema);
    const auto [terms, targets] = reader.widths();
    RowBuffer buffer(terms, targets, schema.attr("drop").cast<bool>());
    const auto row = reader.read(x.ptr(), y.ptr(), weight.ptr());
    if (!row || !buffer.append(*row) || total_) return false;
    total_ = std::make_shared<Summary>(Summary{Moments(terms, targets)});
    pending_ = std::move(buffer);
    reader_ = std::move(reader);
    schema_ = schema;
    return true;
  }

  // `update` and `extend` append rows and make `schema` current. If the current one is no longer
  // `expected`, which the rows were matched to, they do nothing and return false.
  bool update(const BoundData& data, const py::object& expected, const py::object& schema,
              int threads) {
    if (total_ && pending_.full()) settle();
    if (schema.is(schema_) && pending_.append(data)) return true;
    Summary chunk =
        unlocked([&] { return summarise(data, halflife_, threads > 0 ? threads : threads_); });
    return extend(std::make_shared<Summary>(std::move(chunk)), expected, schema);
  }

  bool extend(const Shared& newer, const py::object& expected, const py::object& schema) {
    std::optional<RowReader> reader;
    std::optional<RowBuffer> first_buffer;
    if (!schema.is(expected)) reader.emplace(schema);
    if (expected.is_none()) {
      first_buffer.emplace(newer->moments.terms, newer->moments.targets,
                           schema.attr("drop").cast<bool>());
    }
    while (expected.is(schema_)) {
      if (!try_to_settle(newer)) continue;
      if (first_buffer) pending_ = std::move(*first_buffer);
      if (reader) reader_ = std::move(reader);
      schema_ = schema;
      return true;
    }
    return false;
  }

  // Of all the rows so far; null if there are none. It leaves the waiting rows waiting, so that
  // looking at a stream has no effect on its later bits.
  Shared summary() const { return pending_.rows() == 0 ? total_ : joined(total_, nullptr); }

  // Sums all the rows that are still rows into the total, and returns that.
  Shared settle() {
    const auto unsummed = [&] { return pending_.rows() > 0 || total_->moments.cross.root(); };
    while (total_ && unsummed() && !try_to_settle(nullptr)) continue;
    return total_;
  }

  std::int64_t usable_rows() const { return total_ ? total_->moments.rows + pending_.usable() : 0; }

 private:
  // `older`, then the rows that are waiting now, then `newer`.
  Shared joined(Shared older, const Shared& newer) const {
    if (!older) return newer;
    const RowBuffer waiting = pending_.rows() > 0 ? pending_ : RowBuffer();
    const auto work = [&, halflife = halflife_, threads = threads_] {
      Summary all = *older;
      all.moments.cross.drop_root();
      if (waiting.rows() > 0) {
        all = join(std::move(all), waiting.summarise(halflife, threads), halflife);
      }
      if (newer) {
        all = join(std::move(all), *newer, halflife);
        all.moments.check_overflow();
      }
      return std::make_shared<Summary>(std::move(all));
    };
    // Getting the GIL back from a busy thread takes 5 ms, far longer than a small sum.
    const double products =
        static_cast<double>(older->moments.cross.size()) * (waiting.rows() + 50.0);
    return products < 5e6 ? work() : unlocked(work);
  }

  bool try_to_settle(const Shared& newer) {
    const Shared before = total_;
    const std::int64_t rows = pending_.rows();
    Shared after = joined(before, newer);
    // A Ctrl-C since the last checkpoint must stop this call now, not after its rows are in.
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (total_ != before) return false;
    total_ = std::move(after);
    pending_.remove_first(rows);
    return true;
  }

  double halflife_ = kInfinity;
  int threads_ = 0;
  py::object schema_ = py::none();
  Shared total_;
  RowBuffer pending_;
  std::optional<RowReader> reader_;
};

// A plain C method, because pybind11's dispatch alone would take longer than all of this.
PyObject* add(PyObject* self, PyObject* const* args, Py_ssize_t count, PyObject* keywords) {
  const Py_ssize_t named = keywords ? PyTuple_GET_SIZE(keywords) : 0;
  const bool usual = named == 0 ? count == 2 || count == 3
                                : count == 2 && named == 1 &&
                                      PyUnicode_CompareWithASCIIString(
                                          PyTuple_GET_ITEM(keywords, 0), "weight") == 0;
  try {
    PyObject* const weight = count + named == 3 ? args[2] : nullptr;
    if (usual && py::handle(self).cast<Stream&>().add(args[0], args[1], weight)) Py_RETURN_NONE;
    const py::object general = py::handle(self).attr("_add_as_chunk");
    return PyObject_Vectorcall(general.ptr(), args, count, keywords);
  } catch (const std::exception&) {
    py::detail::try_translate_exceptions();
    return nullptr;
  }
}

PyMethodDef add_definition{"add", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(add)),
                           METH_FASTCALL | METH_KEYWORDS,
                           "add($self, /, x, y, weight=None)\n--\n\n"
                           "Take in one row. `x`, and `y` likewise, is a number, a sequence, or a "
                           "dict or Series by name."};

const Topic topic("streams", [](py::module_& module) {
  py::class_<Summary, Shared>(module, "Summary")
      .def(py::init<Moments, std::int64_t, double>())
      .def_property_readonly(
          "moments", [](const Shared& s) { return std::shared_ptr<Moments>(s, &s->moments); })
      .def_readonly("length", &Summary::length)
      .def_readonly("count", &Summary::count);
  py::class_<Stream> stream(module, "Stream");
  stream.def(py::init<>())
      .def("_start", &Stream::start)
      .def_property_readonly("_schema", &Stream::schema)
      .def("_add_first", &Stream::add_first)
      .def("_update", &Stream::update)
      .def("_extend", &Stream::extend, "newer"_a.none(false), "expected"_a, "schema"_a)
      .def("_summary", &Stream::summary)
      .def("_settle", &Stream::settle)
      .def("_usable_rows", &Stream::usable_rows);
  PyObject* const method =
      PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(stream.ptr()), &add_definition);
  if (!method) throw py::error_already_set();
  stream.attr("add") = py::reinterpret_steal<py::object>(method);
});

}  // namespace
}  // namespace gramian::bindings
