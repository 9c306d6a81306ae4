/* Follows a script that names the regions FLASH and RAM. The stack, which networks share, takes the rest of RAM. */
ENTRY(reset_handler)

SECTIONS {
  .text : {
    KEEP(*(.vectors))
    *(.text .text.* .rodata .rodata.*)
    . = ALIGN(4);
  } > FLASH
  .data : { *(.data .data.* .got) } > RAM AT > FLASH
  .bss : { *(.bss .bss.*) } > RAM
  /DISCARD/ : { *(.ARM.exidx .ARM.exidx.*) }
}

data_image = LOADADDR(.data);
data_start = ADDR(.data);
data_end = ADDR(.data) + SIZEOF(.data);
zeros_start = ADDR(.bss);
zeros_end = ADDR(.bss) + SIZEOF(.bss);
stack_top = ORIGIN(RAM) + LENGTH(RAM);
