// Resampling, and the operators of detectors.
#include "onnx/node.h"

namespace tilework::onnx {
namespace {

Values resize(Node& node) {
  const bool is_old = node.opset() < 11 || node.op() == "Upsample";
  const std::string_view mode = node.string("mode", "nearest");
  const std::string_view coordinates =
      is_old ? "asymmetric" : node.string("coordinate_transformation_mode", "half_pixel");
  // A region that is not used need not be known when the node is planned.
  Keywords changes{{"coordinates", coordinates},
                   {"roi", coordinates == "tf_crop_and_resize" ? node.optional(1) : Input()}};
  if (mode == "nearest") {
    changes.push_back({"rounding", is_old ? "ceil_if_shrinking"
                                          : node.string("nearest_mode", "round_prefer_floor")});
    return node.forward("Resize", changes);
  }
  changes.insert(changes.end(), {{"mode", mode},
                                 {"antialias", node.integer("antialias", 0)},
                                 {"exclude_outside", node.integer("exclude_outside", 0)},
                                 {"cubic_coefficient", node.number("cubic_coeff_a", -0.75)}});
  return node.forward("Interpolate", changes);
}

Values grid_sample(Node& node) {
  const std::string_view mode = node.string("mode", "linear");
  return node.forward("GridSample", {{"mode", mode.substr(mode.starts_with("bi") ? 2 : 0)}});
}

Values roi_align(Node& node) {
  const bool aligned = node.opset() >= 16 &&
                       node.string("coordinate_transformation_mode", "half_pixel") == "half_pixel";
  return node.forward(
      "RoiAlign",
      {{"output_size", Shape{node.integer("output_height", 1), node.integer("output_width", 1)}},
       {"aligned", aligned}});
}

constexpr auto kImageRows = std::to_array<Converter>({
    {"GridSample", 16, "x grid",
     "align_corners mode[nearest,linear,cubic,bilinear,bicubic] "
     "padding_mode[zeros,border,reflection]",
     grid_sample},
    {"NonMaxSuppression", 10, "boxes scores max_per_class iou_threshold score_threshold",
     "center_point_box"},
    {"Resize", 10, "x roi@11- scales sizes@11-",
     "-mode[nearest,linear,cubic] -nearest_mode@11- -cubic_coeff_a@11- -exclude_outside@11- "
     "-coordinate_transformation_mode[half_pixel,half_pixel_symmetric,pytorch_half_pixel,"
     "align_corners,asymmetric,tf_half_pixel_for_nn,tf_crop_and_resize]@11- "
     "extrapolation_value=extrapolation@11- -antialias@18- axes@18- "
     "keep_aspect_ratio_policy=aspect_ratio@18-",
     resize},
    {"RoiAlign", 10, "x boxes batch_indices",
     "mode[avg,max] -output_height -output_width sampling_ratio spatial_scale "
     "-coordinate_transformation_mode[half_pixel,output_half_pixel]@16-",
     roi_align},
    {"Upsample", 1, "x scales@9-", "-mode[nearest,linear] scales@7-8", resize},
});

}  // namespace

const Family kImageFamily{"Images", "", kBuilt<kImageRows>};

}  // namespace tilework::onnx
