// Preloaded, this stands in for Intel's kernel driver, so that Mesa's Vulkan driver opens a GPU
// that is not there. It answers questions and hands out memory, and it runs nothing.
//
// INTEL_PCI_ID names the GPU in hexadecimal. INTEL_LOCAL_MEMORY gives it memory of its own.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <i915_drm.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>

enum { INTEL = 0x8086, PAGE = 4096, SUBSLICES = 4, UNITS_A_SUBSLICE = 16 };
static const __u64 REGION_BYTES = 8ull << 30;

static int pci_id(void) { return strtol(getenv("INTEL_PCI_ID"), NULL, 16); }

// The device node is a sparse file in memory. A buffer's handle is its first page in that file.
static drmDevicePtr the_device(void) {
    static char path[32];
    static char* nodes[DRM_NODE_MAX] = {[DRM_NODE_RENDER] = path};
    static drmPciBusInfo bus;
    static drmPciDeviceInfo pci = {.vendor_id = INTEL, .revision_id = 8};
    static drmDevice device = {nodes, 1 << DRM_NODE_RENDER, DRM_BUS_PCI, {.pci = &bus}, {.pci = &pci}};
    if (!*path) {
        int file = memfd_create("i915", 0);
        if (ftruncate(file, (off_t)PAGE << 32)) abort();
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
        pci.device_id = pci_id();
    }
    return &device;
}

int drmGetDevices2(uint32_t flags, drmDevicePtr devices[], int room) {
    if (devices) devices[0] = the_device();
    return 1;
}

int drmGetDevice2(int fd, uint32_t flags, drmDevicePtr* device) {
    *device = the_device();
    return 0;
}

drmVersionPtr drmGetVersion(int fd) {
    static drmVersion version = {1, 6, .name_len = 4, .name = "i915", .date = "", .desc = ""};
    return &version;
}

void drmFreeDevice(drmDevicePtr* device) {}
void drmFreeDevices(drmDevicePtr devices[], int count) {}
void drmFreeVersion(drmVersionPtr version) {}

// One slice. Three bit masks follow the header: of slices, of subslices and of execution units.
static void describe_topology(struct drm_i915_query_topology_info* topology) {
    *topology = (struct drm_i915_query_topology_info){
        .max_slices = 1, .max_subslices = SUBSLICES, .max_eus_per_subslice = UNITS_A_SUBSLICE,
        .subslice_offset = 1, .subslice_stride = 1, .eu_offset = 2, .eu_stride = UNITS_A_SUBSLICE / 8,
    };
    topology->data[0] = 1;
    topology->data[1] = (1 << SUBSLICES) - 1;
    memset(topology->data + 2, 0xff, SUBSLICES * UNITS_A_SUBSLICE / 8);
}

static void describe_memory(struct drm_i915_query_memory_regions* memory) {
    const int classes[] = {I915_MEMORY_CLASS_SYSTEM, I915_MEMORY_CLASS_DEVICE};
    memory->num_regions = getenv("INTEL_LOCAL_MEMORY") ? 2 : 1;
    for (unsigned i = 0; i < memory->num_regions; i++) {
        memory->regions[i].region.memory_class = classes[i];
        memory->regions[i].probed_size = memory->regions[i].unallocated_size = REGION_BYTES;
    }
}

// A query comes twice: first with no length, to learn how much room the answer needs.
static void answer(struct drm_i915_query_item* query) {
    __u64 reply[64] = {0};
    switch (query->query_id) {
    case DRM_I915_QUERY_TOPOLOGY_INFO:
    case DRM_I915_QUERY_GEOMETRY_SUBSLICES: describe_topology((void*)reply); break;
    case DRM_I915_QUERY_MEMORY_REGIONS: describe_memory((void*)reply); break;
    case DRM_I915_QUERY_ENGINE_INFO: {
        const struct drm_i915_query_engine_info one_render_engine = {.num_engines = 1};
        memcpy(reply, &one_render_engine, sizeof one_render_engine);
        break;
    }
    default: query->length = -EINVAL; return;
    }
    if (query->length) memcpy((void*)query->data_ptr, reply, sizeof reply);
    query->length = sizeof reply;
}

static int parameter(int name) {
    switch (name) {
    case I915_PARAM_CHIPSET_ID: return pci_id();
    case I915_PARAM_CS_TIMESTAMP_FREQUENCY: return 19200000;
    case I915_PARAM_PERF_REVISION: return 0;
    default: return 7;  // the rest ask for a feature or its version
    }
}

static void create_buffer(struct drm_i915_gem_create* buffer) {
    static __u32 next_page = 1;
    buffer->handle = __atomic_fetch_add(&next_page, (buffer->size + PAGE - 1) / PAGE, __ATOMIC_RELAXED);
}

int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    union {
        __u32 new_handle;
        struct drm_get_cap capability;
        struct drm_i915_getparam parameter;
        struct drm_i915_query query;
        struct drm_i915_gem_create buffer;
        struct drm_i915_gem_mmap_offset mapping;
        struct drm_i915_gem_context_param context;
        struct drm_i915_gem_get_aperture aperture;
    }* data = va_arg(rest, void*);
    va_end(rest);
    if (_IOC_TYPE(request) != DRM_IOCTL_BASE) {
        int (*real)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
        return real(fd, request, data);
    }
#define ON(name) case _IOC_NR(DRM_IOCTL_##name)
    switch (_IOC_NR(request)) {
    ON(GET_CAP): data->capability.value = 1; break;
    ON(SYNCOBJ_CREATE):
    ON(I915_GEM_CONTEXT_CREATE): data->new_handle = 1; break;
    ON(I915_GETPARAM): *data->parameter.value = parameter(data->parameter.param); break;
    ON(I915_QUERY): answer((void*)data->query.items_ptr); break;
    ON(I915_GEM_CREATE):
    ON(I915_GEM_CREATE_EXT): create_buffer(&data->buffer); break;
    ON(I915_GEM_MMAP_OFFSET): data->mapping.offset = (__u64)data->mapping.handle * PAGE; break;
    ON(I915_GEM_GET_APERTURE): data->aperture.aper_size = 1ull << 32; break;
    ON(I915_GEM_CONTEXT_GETPARAM):
        data->context.value = data->context.param == I915_CONTEXT_PARAM_GTT_SIZE ? 1ull << 48 : 0;
        break;
    ON(I915_PERF_REMOVE_CONFIG): errno = EINVAL; return -1;  // there are no performance counters
    }
    return 0;  // all else succeeds, and does nothing
}
