// Preloaded, this prints the driver's statistics of each compute pipeline, as "NAME: VALUE" lines.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define REAL(name) ((PFN_##name)dlsym(dlopen("libvulkan.so.1", RTLD_NOW), #name))
#define MOST_STATISTICS 64

// Enables the extension that reports them, beside what the caller asks for.
VkResult vkCreateDevice(VkPhysicalDevice gpu, const VkDeviceCreateInfo* asked,
                        const VkAllocationCallbacks* callbacks, VkDevice* device) {
    const char* extensions[asked->enabledExtensionCount + 1];
    memcpy(extensions, asked->ppEnabledExtensionNames, asked->enabledExtensionCount * sizeof *extensions);
    extensions[asked->enabledExtensionCount] = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR feature = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
        .pNext = (void*)asked->pNext,
        .pipelineExecutableInfo = VK_TRUE,
    };
    VkDeviceCreateInfo info = *asked;
    info.pNext = &feature;
    info.enabledExtensionCount++;
    info.ppEnabledExtensionNames = extensions;
    return REAL(vkCreateDevice)(gpu, &info, callbacks, device);
}

static void print_statistics(VkDevice device, VkPipeline pipeline) {
    PFN_vkGetPipelineExecutableStatisticsKHR get =
        (void*)REAL(vkGetDeviceProcAddr)(device, "vkGetPipelineExecutableStatisticsKHR");
    VkPipelineExecutableInfoKHR executable = {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, .pipeline = pipeline};
    VkPipelineExecutableStatisticKHR all[MOST_STATISTICS];
    uint32_t count = MOST_STATISTICS;
    for (uint32_t i = 0; i < count; i++)
        all[i] = (VkPipelineExecutableStatisticKHR){VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR};
    if (get(device, &executable, &count, all) != VK_SUCCESS) return;
    for (uint32_t i = 0; i < count; i++) {
        if (all[i].format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR)
            printf("%s: %" PRIu64 "\n", all[i].name, all[i].value.u64);
    }
    fflush(stdout);
}

// Kompute makes one pipeline at a time.
VkResult vkCreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                  const VkComputePipelineCreateInfo* asked,
                                  const VkAllocationCallbacks* callbacks, VkPipeline* pipeline) {
    if (count != 1) return VK_ERROR_UNKNOWN;
    VkComputePipelineCreateInfo info = *asked;
    info.flags |= VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
    VkResult result = REAL(vkCreateComputePipelines)(device, cache, 1, &info, callbacks, pipeline);
    if (result == VK_SUCCESS) print_statistics(device, *pipeline);
    return result;
}
