"""This folder is a package so that pytest stops its control plane as soon as its tests have ended."""
