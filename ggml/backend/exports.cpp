// What a loadable library exports, under the names that ggml's own libraries use.

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

using Log = void (*)(int level, const char *text, void *data);

extern "C" {
void *ENTRY();
const char *ggshape_ggml_version();
void ggshape_ggml_log_set(Log log, void *data);
void ggshape_ggml_backend_buffer_free(void *buffer);

EXPORT void *ggml_backend_init() { return ENTRY(); }
EXPORT const char *ggml_version() { return ggshape_ggml_version(); }
EXPORT void ggml_log_set(Log log, void *data) { ggshape_ggml_log_set(log, data); }
EXPORT void ggml_backend_buffer_free(void *buffer) { ggshape_ggml_backend_buffer_free(buffer); }
}
