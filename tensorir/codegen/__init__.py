"""From LLVM text to machine code that is ready to run."""
