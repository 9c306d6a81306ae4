/* Lays out the code of a network binary as format.h describes: one segment, in which addresses are file offsets. */
ENTRY(ingot_entry)

PHDRS {
  image PT_LOAD FILEHDR PHDRS FLAGS(5);
  dynamic PT_DYNAMIC FLAGS(4);
}

SECTIONS {
  . = SIZEOF_HEADERS;
  /* Room for the Header. Until the compiler writes it, it holds what only the linker knows. */
  .ingot.header : {
    . = ALIGN(512);
    QUAD(ADDR(.text))
    QUAD(code_end - ADDR(.text))
    QUAD(MAX(ALIGNOF(.text), ALIGNOF(.rodata)))
    QUAD(ingot_entry)
    . = ALIGN(256);
  } :image

  .text : { *(.text .text.*) }
  .rodata : { *(.rodata .rodata.*) }
  HIDDEN(code_end = .);

  .got : { *(.got .got.plt) }
  .dynsym : { *(.dynsym) }
  .dynstr : { *(.dynstr) }
  .hash : { *(.hash) }
  .dynamic : { *(.dynamic) } :image :dynamic

  .relocations : { *(.rela.* .rel.*) } :image
  .writable : { *(.data .data.* .sdata .sdata.* .bss .bss.* .sbss .sbss.* .init_array) }
  /DISCARD/ : { *(.comment .note.* .eh_frame .ARM.exidx .ARM.exidx.*) }
}

ASSERT(SIZEOF(.relocations) == 0, "a network may hold no address as data")
ASSERT(SIZEOF(.writable) == 0, "a network may have no writable globals")
