// NumPy's own C API costs a tenth of what the buffer and DLPack protocols do, and carries ml_dtypes' types too.
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <array>
#include <string>

#include "graph/error.h"
#include "module.h"

namespace ingot::python {
namespace {

static_assert(std::is_same_v<npy_intp, int64_t>);

nb::object checked(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

// Filled on first use, under the GIL, and never released.
std::array<PyArray_Descr*, kDTypeCount> known_descriptors;

// A new reference, as NumPy's constructors take it.
PyArray_Descr* descriptor_of(DType type) {
  PyArray_Descr*& descriptor = known_descriptors.at(static_cast<size_t>(type));
  if (!descriptor) {
    if (type > DType::F16) nb::module_::import_("ml_dtypes");  // It registers its types' names with NumPy.
    nb::object made = nb::module_::import_("numpy").attr("dtype")(std::string(name_of(type)).c_str());
    descriptor = reinterpret_cast<PyArray_Descr*>(made.release().ptr());
  }
  Py_INCREF(descriptor);
  return descriptor;
}

DType dtype_of(PyArray_Descr* descriptor) {
  for (size_t type = 0; type < kDTypeCount; ++type) {
    if (known_descriptors[type] == descriptor) return static_cast<DType>(type);
  }
  const nb::str name(nb::handle(reinterpret_cast<PyObject*>(descriptor)).attr("name"));
  const auto type = dtype_named(name.c_str());
  if (!type) fail("arrays of type {} are not supported", name.c_str());
  Py_DECREF(descriptor_of(*type));
  return *type;
}

nb::object dense_array(nb::handle value, std::optional<DType> hint) {
  if (PyArray_Check(value.ptr())) {
    if (PyArray_ISCARRAY_RO(as_array(value))) return nb::borrow(value);
    hint.reset();
  } else if (nb::hasattr(value, "__dlpack__")) {
    return dense_array(nb::module_::import_("numpy").attr("from_dlpack")(value), {});
  }
  return checked(PyArray_CheckFromAny(value.ptr(), hint ? descriptor_of(*hint) : nullptr, 0, 0,
                                      NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED, nullptr));
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

Tensor to_tensor(nb::handle value, std::optional<DType> hint) {
  nb::object owner = dense_array(value, hint);
  PyArrayObject* const array = as_array(owner);
  const DType dtype = dtype_of(PyArray_DESCR(array));
  const auto release = [held = owner.release()](std::byte*) {
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire gil;
    held.dec_ref();
  };
  return {dtype, Ints(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array)),
          std::shared_ptr<std::byte>(static_cast<std::byte*>(PyArray_DATA(array)), release)};
}

Tensor to_shared_tensor(nb::handle value, bool for_writing) {
  const bool is_foreign = !PyArray_Check(value.ptr()) && nb::hasattr(value, "__dlpack__");
  const nb::object array = is_foreign ? nb::module_::import_("numpy").attr("from_dlpack")(value) : nb::borrow(value);
  if (!PyArray_Check(array.ptr()) || !PyArray_ISCARRAY_RO(as_array(array))) {
    fail("this takes an array in place, so it must be a dense, row-major and aligned one");
  }
  if (for_writing && !PyArray_ISWRITEABLE(as_array(array))) fail("the array is read-only");
  return to_tensor(array);
}

nb::object to_array(Tensor tensor) {
  nb::object array =
      checked(PyArray_NewFromDescr(&PyArray_Type, descriptor_of(tensor.dtype()), tensor.rank(), tensor.sizes().data(),
                                   nullptr, tensor.bytes().data(), NPY_ARRAY_CARRAY, nullptr));
  nb::capsule owner(new Tensor(std::move(tensor)), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

}  // namespace ingot::python
