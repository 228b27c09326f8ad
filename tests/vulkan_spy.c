// Preloaded, this prints some of the calls that reach Vulkan, and passes them on.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <vulkan/vulkan.h>

#define REAL(name) ((PFN_##name)dlsym(dlopen("libvulkan.so.1", RTLD_NOW), #name))
#define SAY(...) (printf("spy " __VA_ARGS__), fflush(stdout))

void vkCmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    SAY("dispatch\n");
    REAL(vkCmdDispatch)(commands, x, y, z);
}

void vkCmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags before, VkPipelineStageFlags after,
                          VkDependencyFlags flags, uint32_t count, const VkMemoryBarrier* memory,
                          uint32_t buffer_count, const VkBufferMemoryBarrier* buffers,
                          uint32_t image_count, const VkImageMemoryBarrier* images) {
    const VkAccessFlags both = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT;
    if (count == 1 && before & after & VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT &&
        memory->srcAccessMask & VK_ACCESS_SHADER_WRITE_BIT && (memory->dstAccessMask & both) == both)
        SAY("%s\n", memory->dstAccessMask & VK_ACCESS_HOST_READ_BIT ? "end" : "barrier");
    REAL(vkCmdPipelineBarrier)(commands, before, after, flags, count, memory, buffer_count, buffers, image_count, images);
}

VkResult vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo* info,
                          const VkAllocationCallbacks* callbacks, VkDeviceMemory* memory) {
    SAY("type=%u\n", info->memoryTypeIndex);
    return REAL(vkAllocateMemory)(device, info, callbacks, memory);
}

VkResult vkFlushMappedMemoryRanges(VkDevice device, uint32_t count, const VkMappedMemoryRange* ranges) {
    SAY("flush\n");
    return REAL(vkFlushMappedMemoryRanges)(device, count, ranges);
}

VkResult vkInvalidateMappedMemoryRanges(VkDevice device, uint32_t count, const VkMappedMemoryRange* ranges) {
    SAY("invalidate\n");
    return REAL(vkInvalidateMappedMemoryRanges)(device, count, ranges);
}
