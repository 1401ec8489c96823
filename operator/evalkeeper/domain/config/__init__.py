"""These modules parse, check and render eval configs as users write them, and plan a run from the result."""
