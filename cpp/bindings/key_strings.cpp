// Numbers Python's own strings where they lie, as UTF-8, whose bytes sort as the characters do.
#include "bindings/keys.hpp"
#include "gramian/base/interrupt.hpp"
#include "gramian/keys/texts.hpp"

namespace gramian::bindings {
namespace {

constexpr py::ssize_t kLongest = 256;

struct NoString : std::logic_error {
  NoString() : std::logic_error("a key is no string") {}
};

// Returns the end. Unlike Python's own, it needs no GIL, and takes lone surrogates.
template <class Character>
char* encode(const void* characters, py::ssize_t count, char* out) {
  for (const std::uint32_t c : std::span(static_cast<const Character*>(characters), count)) {
    if (c < 0x80) {
      *out++ = static_cast<char>(c);
      continue;
    }
    const int more = 1 + (c >= 0x800) + (c >= 0x10000);
    *out++ = static_cast<char>(0xff80 >> more | c >> 6 * more);
    for (int k = more - 1; k >= 0; --k) *out++ = static_cast<char>(0x80 | (c >> 6 * k & 0x3f));
  }
  return out;
}

// During a loan the calling thread holds the GIL and runs no Python code, not even a signal's
// handler. So no string is freed while other threads read it.
class Strings final : public TextLender {
 public:
  // `source` is a list, a tuple or a vector of objects.
  Strings(py::handle source, py::handle absent) : source_(source), absent_(absent.ptr()) {}

  py::ssize_t rows() const { return rows_; }

  void lend(const std::function<void()>& use) override {
    if (static_cast<py::ssize_t>(py::len(source_)) != rows_) {
      throw py::value_error("the keys changed while they were read");
    }
    if (py::isinstance<py::array>(source_)) {
      const auto array = py::reinterpret_borrow<py::array>(source_);
      if (array.ndim() != 1 || array.dtype().kind() != 'O') throw NoString();
      cells_ = {static_cast<const std::byte*>(array.data()), array.strides(0)};
    } else if (PyList_CheckExact(source_.ptr()) || PyTuple_CheckExact(source_.ptr())) {
      cells_ = {reinterpret_cast<const std::byte*>(PySequence_Fast_ITEMS(source_.ptr())),
                sizeof(PyObject*)};
    } else {
      throw NoString();
    }
    const Uninterrupted quiet;
    use();
  }

  void between_loans(const std::function<void()>& work) override { unlocked(work); }

  bool read(std::int64_t first, std::span<Text> texts, std::string& scratch) const override {
    constexpr std::int64_t kAhead = 32;
    const std::int64_t ahead = first + std::ssize(texts) + kAhead <= rows_ ? kAhead : 0;
    const auto cell = [cells = cells_](std::int64_t row) {
      return gramian::read<PyObject*>(cells.data + row * cells.stride);
    };
    std::size_t room = 0;
    bool complete = true;
    for (std::int64_t row = first; Text& text : texts) {
      const auto soon = reinterpret_cast<std::uintptr_t>(cell(row + ahead));
      __builtin_prefetch(reinterpret_cast<const void*>(soon));
      __builtin_prefetch(reinterpret_cast<const void*>(soon + sizeof(PyASCIIObject) + 8));
      PyObject* const key = cell(row++);
      if (!is_string(key)) {
        if (!is_missing(key)) throw NoString();
        text = {};
        complete = false;
      } else if (PyUnicode_IS_ASCII(key)) {
        text.assign(PyUnicode_DATA(key), PyUnicode_GET_LENGTH(key));
      } else {
        room += 4 * PyUnicode_GET_LENGTH(key);
      }
    }
    if (room == 0) return complete;
    scratch.resize(std::max(scratch.size(), room));
    char* next = scratch.data();
    for (std::int64_t row = first; Text& text : texts) {
      PyObject* const key = cell(row++);
      if (!is_string(key) || PyUnicode_IS_ASCII(key)) continue;
      const auto convert = PyUnicode_KIND(key) == PyUnicode_1BYTE_KIND   ? encode<Py_UCS1>
                           : PyUnicode_KIND(key) == PyUnicode_2BYTE_KIND ? encode<Py_UCS2>
                                                                         : encode<Py_UCS4>;
      char* const end = convert(PyUnicode_DATA(key), PyUnicode_GET_LENGTH(key), next);
      text.assign(next, end - next);
      next = end;
    }
    return complete;
  }

 private:
  // A subclass may compare in its own way. A very long string is left to a dictionary, which reads
  // it once however many rows hold it.
  static bool is_string(PyObject* key) {
    return key && PyUnicode_CheckExact(key) && PyUnicode_IS_COMPACT(key) &&
           PyUnicode_GET_LENGTH(key) <= kLongest;
  }
  bool is_missing(PyObject* key) const {
    return !key || key == Py_None || key == absent_ ||
           (PyFloat_CheckExact(key) && std::isnan(PyFloat_AS_DOUBLE(key)));
  }

  const py::handle source_;
  PyObject* const absent_;
  const py::ssize_t rows_ = static_cast<py::ssize_t>(py::len(source_));
  Strided cells_{};
};

// None unless every key is a short string, None, NaN or `absent`.
std::optional<BoundCoder> code_strings(py::handle source, py::handle absent, int threads) {
  Strings strings(source, absent);
  try {
    return BoundCoder{KeyCoder(number_texts(strings.rows(), strings, threads)), {}};
  } catch (const NoString&) {
    return {};
  }
}

const Topic topic("keys", [](py::module_& module) { module.def("code_strings", code_strings); });

}  // namespace
}  // namespace gramian::bindings
