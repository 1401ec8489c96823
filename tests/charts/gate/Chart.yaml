apiVersion: v2
name: gate
description: A run for each bot that the values name
version: 0.1.0
