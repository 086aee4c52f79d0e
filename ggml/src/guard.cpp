// Stops a backend's C++ exceptions, which would abort the process if they reached Rust.

#include "ggml-backend.h"
#include "ggml-impl.h"
#include "ggml-rpc.h"

#include <exception>
#include <initializer_list>
#include <map>
#include <mutex>
#include <string>

namespace {

using Buffer = ggml_backend_buffer_t;
using BufferType = ggml_backend_buffer_type_t;
using Device = ggml_backend_dev_t;

// The devices that a failure leaves in an unknown state.
using Victims = std::initializer_list<Device>;

std::mutex lock;
// Never destroyed, since other threads may run while the process exits.
auto &first_exceptions = *new std::map<Device, std::string>;

void note(Victims victims, const char *message) {
    GGML_LOG_WARN("a backend threw an exception: %s\n", message);
    std::lock_guard held(lock);
    for (Device device : victims) {
        if (device) first_exceptions.try_emplace(device, message);
    }
}

template <class Call> void attempt(Victims victims, Call call) {
    try {
        call();
    } catch (const std::exception &exception) {
        note(victims, exception.what());
    } catch (...) {
        note(victims, "an unknown C++ exception");
    }
}

template <class Call> auto or_null(Victims victims, Call call) {
    decltype(call()) pointer = nullptr;
    attempt(victims, [&] { pointer = call(); });
    return pointer;
}

template <class Call> ggml_status or_failure(Victims victims, Call call) {
    ggml_status status = GGML_STATUS_FAILED;
    attempt(victims, [&] { status = call(); });
    return status;
}

Device owner(Buffer buffer) { return ggml_backend_buft_get_device(ggml_backend_buffer_get_type(buffer)); }

Device owner(const ggml_tensor *tensor) { return owner((tensor->view_src ? tensor->view_src : tensor)->buffer); }

}  // namespace

extern "C" {

const char *ggshape_exception_of(Device device) {
    std::lock_guard held(lock);
    auto found = first_exceptions.find(device);
    return found == first_exceptions.end() ? nullptr : found->second.c_str();
}

void ggshape_start_backend(ggml_backend_reg_t (*entry)()) {
    attempt({}, [&] { ggml_backend_register(entry()); });
}

void ggshape_free_buffer_with(void (*free)(Buffer), Buffer buffer) {
    attempt({}, [&] { (free ? free : ggml_backend_buffer_free)(buffer); });
}

ggml_backend_reg_t ggshape_try_load(const char *path) {
    return or_null({}, [&] { return ggml_backend_load(path); });
}

void ggshape_try_rpc_start_server(const char *endpoint, const char *cache, size_t threads, size_t count, Device *devices) {
    attempt({}, [&] { ggml_backend_rpc_start_server(endpoint, cache, threads, count, devices); });
}

void ggshape_try_dev_memory(Device device, size_t *free, size_t *total) {
    *free = *total = 0;
    attempt({device}, [&] { ggml_backend_dev_memory(device, free, total); });
}

BufferType ggshape_try_dev_buffer_type(Device device) {
    return or_null({device}, [&] { return ggml_backend_dev_buffer_type(device); });
}

BufferType ggshape_try_dev_host_buffer_type(Device device) {
    return or_null({}, [&] { return ggml_backend_dev_host_buffer_type(device); });
}

ggml_backend_t ggshape_try_dev_init(Device device, const char *params) {
    return or_null({device}, [&] { return ggml_backend_dev_init(device, params); });
}

void ggshape_try_free(ggml_backend_t backend) {
    attempt({}, [&] { ggml_backend_free(backend); });
}

ggml_status ggshape_try_graph_compute(ggml_backend_t backend, ggml_cgraph *graph) {
    return or_failure({ggml_backend_get_device(backend)}, [&] { return ggml_backend_graph_compute(backend, graph); });
}

Buffer ggshape_try_buft_alloc_buffer(BufferType type, size_t size) {
    return or_null({}, [&] { return ggml_backend_buft_alloc_buffer(type, size); });
}

void ggshape_try_buffer_clear(Buffer buffer, uint8_t value) {
    attempt({owner(buffer)}, [&] { ggml_backend_buffer_clear(buffer, value); });
}

ggml_status ggshape_try_tensor_alloc(Buffer buffer, ggml_tensor *tensor, void *address) {
    return or_failure({owner(buffer)}, [&] { return ggml_backend_tensor_alloc(buffer, tensor, address); });
}

ggml_status ggshape_try_view_init(ggml_tensor *view) {
    return or_failure({owner(view)}, [&] { return ggml_backend_view_init(view); });
}

void ggshape_try_tensor_set(ggml_tensor *tensor, const void *data, size_t offset, size_t size) {
    attempt({owner(tensor)}, [&] { ggml_backend_tensor_set(tensor, data, offset, size); });
}

void ggshape_try_tensor_get(const ggml_tensor *tensor, void *data, size_t offset, size_t size) {
    attempt({owner(tensor)}, [&] { ggml_backend_tensor_get(tensor, data, offset, size); });
}

void ggshape_try_tensor_memset(ggml_tensor *tensor, uint8_t value, size_t offset, size_t size) {
    attempt({owner(tensor)}, [&] { ggml_backend_tensor_memset(tensor, value, offset, size); });
}

void ggshape_try_tensor_copy(const ggml_tensor *from, ggml_tensor *to) {
    attempt({owner(from), owner(to)}, [&] { ggml_backend_tensor_copy(from, to); });
}

}
