// The Python module vkcopy.runtime.kp, which kp.pyi describes. It decides nothing: Python names
// the extensions, features, memory types and barriers.

#include <pybind11/numpy.h>

#include <chrono>

#include "dispatch_list.hpp"
#include "report.hpp"

using namespace vkcopy;

namespace {

struct Sequence {
    std::shared_ptr<kp::Sequence> sequence;
    vk::Device device;

    void submit(const std::vector<std::shared_ptr<DispatchList>>& lists) {
        sequence->evalAwait()->clear();
        for (const auto& list : lists) sequence->record(list);
        sequence->evalAsync();
    }

    bool done_within(uint64_t nanoseconds) const {
        return device.waitForFences(sequence->getFence(), true, nanoseconds) == vk::Result::eSuccess;
    }

    // Polls first, because waking a thread costs more than a small dispatch.
    bool wait(uint64_t spin_ns, uint64_t sleep_ns) const {
        if (spin_ns + sleep_ns == 0) return done_within(0);
        py::gil_scoped_release release;
        const auto end = std::chrono::steady_clock::now() + std::chrono::nanoseconds(spin_ns);
        while (std::chrono::steady_clock::now() < end) {
            if (done_within(0)) return true;
        }
        return done_within(sleep_ns);
    }
};

std::shared_ptr<kp::Algorithm> compile(const Gpu& gpu, const std::string& spirv,
                                       const std::vector<uint32_t>& constants, uint32_t push_bytes) {
    std::vector<uint32_t> words(spirv.size() / 4), push(push_bytes / 4);
    std::memcpy(words.data(), spirv.data(), 4 * words.size());
    gpu.manager->clear();
    return owned(gpu.manager->algorithm({}, words, {1, 1, 1}, constants, push), gpu.manager);
}

// These have classes of their own, because a signal handler may raise any other during a call.
PyObject *driver_error, *exhausted_error;

void raise_in_python(std::exception_ptr thrown) {
    try {
        std::rethrow_exception(thrown);
    } catch (const vk::SystemError& error) {
        const auto result = static_cast<vk::Result>(error.code().value());
        const bool exhausted = result == vk::Result::eErrorOutOfDeviceMemory ||
                               result == vk::Result::eErrorOutOfHostMemory ||
                               result == vk::Result::eErrorTooManyObjects;
        py::set_error(exhausted ? exhausted_error : driver_error, error.what());
    }
}

void abandon() {
    abandoned = true;
#ifdef __GLIBC__
    // This runs first at exit. NVIDIA's exit handlers, run in a child, take the device from the parent.
    on_exit([](int status, void*) { fflush(nullptr); _Exit(status); }, nullptr);
#endif
}

}  // namespace

PYBIND11_MODULE(kp, module) {
    const py::module_ errors = py::module_::import("vkcopy.errors");
    driver_error = py::object(errors.attr("DriverError")).release().ptr();
    exhausted_error = py::object(errors.attr("DriverExhausted")).release().ptr();
    py::register_local_exception_translator(raise_in_python);
    module.def("abandon", abandon);
    module.def("instance_extensions", [] { return names_of(vk::enumerateInstanceExtensionProperties()); });

    py::class_<kp::Algorithm, std::shared_ptr<kp::Algorithm>>(module, "Algorithm", py::module_local());

    py::class_<DispatchList, std::shared_ptr<DispatchList>>(module, "DispatchList")
        .def(py::init<std::vector<DispatchList::Dispatch>>());

    py::class_<Sequence>(module, "Sequence").def("submit", &Sequence::submit).def("wait", &Sequence::wait);

    py::class_<Buffer, std::shared_ptr<Buffer>>(module, "Buffer")
        .def_property_readonly("needed_bytes", [](const Buffer& self) { return self.needs.size; })
        .def_property_readonly("allowed_types", [](const Buffer& self) { return self.needs.memoryTypeBits; })
        .def("allocate", &Buffer::allocate)
        .def("bind", &Buffer::bind)
        .def("map", [](const py::object& self) {
            Buffer& buffer = self.cast<Buffer&>();
            return py::array_t<uint8_t>(buffer.size, static_cast<uint8_t*>(buffer.map()), self);
        })
        .def("flush", &Buffer::flush)
        .def("invalidate", &Buffer::invalidate)
        .def("export_fd", &Buffer::export_fd);

    py::class_<Gpu>(module, "Gpu")
        .def(py::init<std::vector<std::string>, uint32_t>())
        .def("reports", [](const Gpu& self) {
            py::list reports;
            for (vk::PhysicalDevice each : self.manager->listDevices()) reports.append(report_of(each));
            return reports;
        })
        .def("open", &Gpu::open)
        .def("compile", compile)
        .def("buffer", [](const Gpu& self, uint64_t size, bool external, bool sparse) {
            return owned(std::make_shared<Buffer>(self, size, external, sparse), self.manager);
        })
        .def("sequence", [](const Gpu& self) {
            self.manager->clear();
            return Sequence{owned(self.manager->sequence(), self.manager), self.device()};
        });
}
