"""What every other part uses: errors, the registry of plugins, the cache and safe writing."""
