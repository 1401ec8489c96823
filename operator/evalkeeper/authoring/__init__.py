"""These modules write files for users: imported manifests, and schemas for editors."""
