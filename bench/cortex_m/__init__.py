"""Static libraries on emulated Cortex-M boards."""
