ingot_library(ingot_graph fmt::fmt)
# The evaluator defines float results, so its operations round one by one.
target_compile_options(ingot_graph PRIVATE -ffp-contract=off)
# Folding and verifying go through every weight, so these loops are optimised in every kind of build.
set_source_files_properties(evaluate_map.cpp evaluate_move.cpp evaluate_product.cpp PROPERTIES COMPILE_OPTIONS -O2)
