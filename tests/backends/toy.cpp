// A backend library that can add and multiply. It has a heap of its own, and throws on request.
// NAME and VERSION are strings from the command line.

#include "ggml-backend-impl.h"
#include "ggml-impl.h"

#include <cstdlib>
#include <cstring>
#include <new>
#include <stdexcept>

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace {

long live_blocks, allocated_buffers;
char failing_step[32];

// What it hands out is not the start of a block from malloc, so no other module can free it.
constexpr size_t HEADER = 64;

void *allocate(size_t size) {
    live_blocks++;
    return static_cast<char *>(std::aligned_alloc(HEADER, GGML_PAD(HEADER + size, HEADER))) + HEADER;
}

void release(void *block) {
    live_blocks--;
    std::free(static_cast<char *>(block) - HEADER);
}

template <class T> T *make() { return new (allocate(sizeof(T))) T{}; }

void step(const char *name) {
    if (!std::strcmp(name, failing_step)) throw std::runtime_error(name);
}

char *bytes(const ggml_tensor *tensor) { return static_cast<char *>(tensor->data); }

int64_t count(const ggml_tensor *tensor) {
    return tensor->ne[0] * tensor->ne[1] * tensor->ne[2] * tensor->ne[3];
}

bool is_arithmetic(const ggml_tensor *op) { return op->op == GGML_OP_ADD || op->op == GGML_OP_MUL; }

ggml_status compute(ggml_backend_t, ggml_cgraph *graph) {
    step("compute");
    for (int index = 0; index < graph->n_nodes; index++) {
        ggml_tensor *op = graph->nodes[index];
        if (!is_arithmetic(op)) continue;
        auto *x = static_cast<float *>(op->src[0]->data), *y = static_cast<float *>(op->src[1]->data);
        for (int64_t at = 0; at < count(op); at++) {
            static_cast<float *>(op->data)[at] = op->op == GGML_OP_ADD ? x[at] + y[at] : x[at] * y[at];
        }
    }
    return GGML_STATUS_SUCCESS;
}

ggml_backend_buffer_t new_buffer(ggml_backend_buffer_type_t type, size_t size) {
    step("allocate");
    allocated_buffers++;
    auto *buffer = make<ggml_backend_buffer>();
    buffer->buft = type;
    buffer->size = size;
    buffer->context = allocate(size);
    buffer->iface.free_buffer = [](auto buffer) { release(buffer->context); };
    buffer->iface.get_base = [](auto buffer) { return buffer->context; };
    buffer->iface.clear = [](auto buffer, uint8_t value) {
        step("clear");
        std::memset(buffer->context, value, buffer->size);
    };
    buffer->iface.set_tensor = [](auto, auto tensor, auto data, size_t offset, size_t size) {
        step("write");
        std::memcpy(bytes(tensor) + offset, data, size);
    };
    buffer->iface.get_tensor = [](auto, auto tensor, auto data, size_t offset, size_t size) {
        step("read");
        std::memcpy(data, bytes(tensor) + offset, size);
    };
    return buffer;
}

ggml_backend_t new_backend(ggml_backend_dev_t device, const char *) {
    step("start");
    auto *backend = make<ggml_backend>();
    backend->device = device;
    backend->iface.get_name = [](auto) { return NAME; };
    backend->iface.free = [](auto backend) { release(backend); };
    backend->iface.graph_compute = compute;
    return backend;
}

ggml_backend_reg registration;
ggml_backend_device device;
ggml_backend_buffer_type buffer_type;

}  // namespace

EXPORT ggml_backend_reg_t ggml_backend_init() {
    step("load");
    buffer_type.device = &device;
    buffer_type.iface.get_name = [](auto) { return NAME; };
    buffer_type.iface.get_alignment = [](auto) { return HEADER; };
    buffer_type.iface.alloc_buffer = new_buffer;

    device.reg = &registration;
    device.iface.get_name = device.iface.get_description = [](auto) { return NAME; };
    device.iface.get_memory = [](auto, size_t *free, size_t *total) { *free = *total = 1 << 30; };
    device.iface.get_type = [](auto) { return GGML_BACKEND_DEVICE_TYPE_GPU; };
    device.iface.init_backend = new_backend;
    device.iface.get_buffer_type = [](auto) {
        step("open");
        return &buffer_type;
    };
    device.iface.supports_op = [](auto, auto op) {
        return ggml_op_is_empty(op->op) || (is_arithmetic(op) && count(op->src[1]) == count(op));
    };

    registration.api_version = GGML_BACKEND_API_VERSION;
    registration.iface.get_name = [](auto) { return NAME; };
    registration.iface.get_device_count = [](auto) { return size_t{1}; };
    registration.iface.get_device = [](auto, size_t) { return &device; };
    return &registration;
}

// These stand for a real library's copy of ggml's base.
EXPORT const char *ggml_version() { return VERSION; }
EXPORT void ggml_log_set(ggml_log_callback, void *) {}
EXPORT void ggml_backend_buffer_free(ggml_backend_buffer_t buffer) {
    buffer->iface.free_buffer(buffer);
    release(buffer);
}

EXPORT long toy_live_blocks() { return live_blocks; }
EXPORT long toy_allocated_buffers() { return allocated_buffers; }
EXPORT void toy_throw_in(const char *step) { std::strcpy(failing_step, step); }
