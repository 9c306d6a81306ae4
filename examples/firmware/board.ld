/* For both of QEMU's MPS boards. Their RAM starts as zeros, and QEMU loads initialised data in place. */
ENTRY(reset)

MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 512K
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 512K
}

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.*) } > FLASH
  .data : { *(.data .data.*) } > RAM
  .bss : { *(.bss .bss.*) } > RAM
}

stack_top = ORIGIN(RAM) + LENGTH(RAM);
