// Memory that shaders reach by address. Kompute's Tensor has no address, takes 32-bit sizes,
// chooses its own memory type, and can be neither shared nor sparse.
#pragma once

#include "gpu.hpp"

namespace vkcopy {

class Buffer {
  public:
    static constexpr auto HANDLE = vk::ExternalMemoryHandleTypeFlagBits::eOpaqueFd;
    static constexpr auto USAGE =
        vk::BufferUsageFlagBits::eStorageBuffer | vk::BufferUsageFlagBits::eShaderDeviceAddress;

    // A buffer with no memory yet. One that is `external` can be exported or imported.
    Buffer(const Gpu& gpu, uint64_t size, bool external, bool sparse)
        : device(gpu.device()), queue(gpu.queue), size(size), external(external), sparse(sparse) {
        const vk::ExternalMemoryBufferCreateInfo handles(HANDLE);
        vk::BufferCreateInfo info({}, size, USAGE);
        if (sparse) info.flags = vk::BufferCreateFlagBits::eSparseBinding;
        if (external) info.pNext = &handles;
        buffer = device.createBuffer(info);
        needs = device.getBufferMemoryRequirements(buffer);
    }

    ~Buffer() {
        device.destroy(buffer);
        for (vk::DeviceMemory memory : memories) device.free(memory);
    }

    // Gives the buffer's next `bytes` their memory. An `fd` of 0 or more is imported, and
    // Vulkan owns it if that succeeds.
    void allocate(uint64_t bytes, uint32_t type, int fd) {
        const vk::ExportMemoryAllocateInfo exported(HANDLE);
        const vk::ImportMemoryFdInfoKHR imported(HANDLE, fd);
        vk::MemoryAllocateFlagsInfo flags(vk::MemoryAllocateFlagBits::eDeviceAddress);
        if (external) flags.pNext = fd < 0 ? static_cast<const void*>(&exported) : &imported;
        memories.push_back(device.allocateMemory(vk::MemoryAllocateInfo(bytes, type).setPNext(&flags)));
        binds.emplace_back(binds.empty() ? 0 : binds.back().resourceOffset + binds.back().size, bytes, memories.back());
    }

    // Attaches the memory, and returns the address.
    uint64_t bind() {
        if (sparse) {
            const vk::SparseBufferMemoryBindInfo ranges(buffer, binds);
            const vk::UniqueFence fence = device.createFenceUnique({});
            queue.bindSparse(vk::BindSparseInfo().setBufferBinds(ranges), *fence);
            (void)device.waitForFences(*fence, true, UINT64_MAX);
        } else {
            device.bindBufferMemory(buffer, memories.at(0), 0);
        }
        return device.getBufferAddress({buffer});
    }

    void* map() { return device.mapMemory(memories.at(0), 0, VK_WHOLE_SIZE); }

    void flush(uint64_t offset, uint64_t bytes) {
        device.flushMappedMemoryRanges(vk::MappedMemoryRange(memories.at(0), offset, bytes));
    }

    void invalidate(uint64_t offset, uint64_t bytes) {
        device.invalidateMappedMemoryRanges(vk::MappedMemoryRange(memories.at(0), offset, bytes));
    }

    // A new descriptor of one allocation, which the caller must close.
    int export_fd(size_t number) {
        const auto get = reinterpret_cast<PFN_vkGetMemoryFdKHR>(device.getProcAddr("vkGetMemoryFdKHR"));
        if (!external || !get) throw std::runtime_error("the buffer is not external");
        const VkMemoryGetFdInfoKHR info = vk::MemoryGetFdInfoKHR(memories.at(number), HANDLE);
        int fd = -1;
        kp::check(vk::Result(get(device, &info, &fd)), "vkGetMemoryFdKHR");
        return fd;
    }

    const vk::Device device;
    const vk::Queue queue;
    const uint64_t size;
    const bool external, sparse;
    vk::MemoryRequirements needs;

  private:
    vk::Buffer buffer;
    std::vector<vk::DeviceMemory> memories;
    std::vector<vk::SparseMemoryBind> binds;
};

}  // namespace vkcopy
