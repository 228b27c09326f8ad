// Dispatches with their own grids and push constants. Kompute's OpAlgoDispatch fixes its grid in
// the algorithm, and records a transfer barrier, which does not order one shader after another.
#pragma once

#include <kompute/operations/OpBase.hpp>

namespace vkcopy {

// Only the dispatches that ask wait for the ones before. At the end, all writes become visible
// to later work and to the host.
class DispatchList : public kp::OpBase {
  public:
    // An algorithm, its push constants, its grid, and whether a barrier comes first.
    using Dispatch = std::tuple<std::shared_ptr<kp::Algorithm>, std::string, kp::Workgroup, bool>;

    explicit DispatchList(std::vector<Dispatch> dispatches) : dispatches(std::move(dispatches)) {}

    void record(const vk::CommandBuffer& commands) override {
        const kp::Algorithm* bound = nullptr;
        for (auto& [algorithm, push, grid, waits] : dispatches) {
            if (waits) record_barrier(commands, false);
            if (algorithm.get() != bound) algorithm->recordBindCore(commands);
            bound = algorithm.get();
            algorithm->setPushConstants(push.data(), push.size(), 1);
            algorithm->recordBindPush(commands);
            commands.dispatch(grid[0], grid[1], grid[2]);
        }
        record_barrier(commands, true);
    }

    void preEval(const vk::CommandBuffer&) override {}
    void postEval(const vk::CommandBuffer&) override {}

  private:
    std::vector<Dispatch> dispatches;

    static void record_barrier(const vk::CommandBuffer& commands, bool for_host) {
        using Access = vk::AccessFlagBits;
        using Stage = vk::PipelineStageFlagBits;
        vk::MemoryBarrier barrier(Access::eShaderWrite, Access::eShaderRead | Access::eShaderWrite);
        vk::PipelineStageFlags after = Stage::eComputeShader;
        if (for_host) {
            barrier.dstAccessMask |= Access::eHostRead | Access::eHostWrite;
            after |= Stage::eHost;
        }
        commands.pipelineBarrier(Stage::eComputeShader, after, {}, barrier, nullptr, nullptr);
    }
};

}  // namespace vkcopy
