"""Integer graphs to C: lowering, scheduling, the scratch plan, packing and rendering."""
