"""Plans for shaders/tiled.comp, which copies through shared memory."""
