"""Runs checked operations on views: overlap, temporaries, and host memory."""
