# What `ingot-serve` is made of: every source file below these directories of src/, and the single files that follow.
set(serve_directories device rpc runtime tvm)
set(serve_sources codegen/assemble codegen/cache codegen/files codegen/link codegen/target codegen/toolchain
                  codegen/tools codegen/work_folder graph/dim graph/dtype graph/npy graph/tensor)
set(serve_port_sources fastrpc/client linux/board linux/fork linux/hosted linux/processor linux/system)
