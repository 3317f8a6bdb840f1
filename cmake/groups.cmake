# Most sources cost little beside the headers that they share, so they are compiled in groups. A
# source joins the first group whose pattern its path matches, and stays alone if there is none.
function(group_sources sources)
  while(ARGN)
    list(POP_FRONT ARGN group pattern)
    set(members ${sources})
    list(FILTER members INCLUDE REGEX ${pattern})
    list(FILTER sources EXCLUDE REGEX ${pattern})
    if(NOT group STREQUAL alone)
      set_source_files_properties(${members} PROPERTIES UNITY_GROUP ${group})
    endif()
  endwhile()
endfunction()

# The GPU back end, for nvcc and for the emulator. The largest kernels stay alone, so that they can
# be compiled side by side.
function(group_cuda_sources sources)
  group_sources("${sources}"
    alone "/(matrices|direct|elementwise_plan|reduce_plan|(gemm|kernel)_(f32|f16|bf16))\\.cu$"
    cuda_conv "/src/ops/conv/"
    cuda_ops "/src/ops/"
    cuda "/src/cuda/")
endfunction()
