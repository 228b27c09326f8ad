// What every kernel needs. A kernel includes this first, and then its "abi/" header,
// which build_shaders.py generates from vkcopy/core/abi.
//
// Float controls are not declared here: the runtime adds those that the device has.

#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#ifdef NARROW_STORAGE
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#endif
#ifdef NATIVE_TYPES
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shared_memory_block : require
#endif

// Bounds for private arrays. Entries past PACK or UNROLL are never touched and cost nothing.
const uint MAX_PACK = 16, MAX_UNROLL = 8;

// n / extent for n below 2^31, by the reciprocal from the host (Granlund and Montgomery).
uint divide(uint n, uint extent, uint reciprocal) {
    uint high, low;
    umulExtended(n, reciprocal, high, low);
    return (high + n) >> (findMSB(extent - 1) + 1);
}

// The grid is two-dimensional only because an axis may hold as few as 65,535 groups.
uint group_index() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }
