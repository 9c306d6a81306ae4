// All that generated code uses.
#pragma once

#include "kernels/depthwise.h"
#include "kernels/matrix_unit.h"
#include "kernels/paired.h"
#include "kernels/pool.h"
#include "kernels/product.h"
#include "kernels/reduce.h"
#include "kernels/sort.h"
#include "kernels/sparse.h"
#include "kernels/split.h"
#include "kernels/strips.h"
#include "kernels/support.h"
#include "kernels/transcendental.h"
#include "kernels/whole_vectors.h"
#include "kernels/winograd.h"
#include "kernels/work.h"
