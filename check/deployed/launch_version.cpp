#include "check/deployed/launch_version.hpp"

#include <fmt/format.h>

#include "support/files.hpp"

namespace archreg {
namespace {

LaunchVersion version_in_image(const Survey& survey, const FoundLaunch& launch) {
  const Manifest& engine = *launch.guide->engine;
  LaunchVersion version{{launch.guide->usual_recipe()}};
  if (!launch.site.image) return version;
  const std::string image = survey.unknowns.shown(*launch.site.image);
  const ImageName name = ImageName::of(image);
  const StockImage* stock = launch.guide->stock_image(name);
  if (const Unknown* unknown = survey.unknowns.first_in(*launch.site.image)) {
    version.why_unknown = fmt::format("the image is {}, and {}", image, unknown->reason);
    version.remedy = unknown->remedy;
  } else if (stock == nullptr) {
    if (launch.guide->is_hinted_by(file_name(name.repository)))
      version.release.version =
          launch.guide->other_tags.first_group(name.repository + ":" + name.tag);
    if (!version.release.version.empty()) return version;
    version.is_users_image = true;
    version.why_unknown =
        fmt::format("nothing tells which version of {} is in {}", engine.kind,
                    image.empty() ? "the image that is built" : "the image " + image);
    version.remedy = fmt::format("Name it with --engine {}@VERSION.", version.release.name);
  } else {
    version.release = {stock->recipe, stock->tag.first_group(name.tag)};
    if (!version.release.version.empty()) return version;
    version.why_unknown = fmt::format("the tag of {} names no version", image);
    version.remedy = "Pin the image to one.";
  }
  return version;
}

// A script may put another version in the place of the image's.
void apply_install(const ContainerGuide& guide, std::string_view request, bool has_image,
                   LaunchVersion& version) {
  const bool upgrades = request.starts_with("-U ");
  request.remove_prefix(upgrades ? 3 : 0);
  const std::string package = lower_case(request.substr(0, request.find_first_of("[=<>~!@ ")));
  const std::size_t pin = request.find("==");
  const bool is_engine = package == guide.engine->package;
  const auto pinned = pin == request.npos
                          ? std::nullopt
                          : parse_engine_release(fmt::format("{}@{}", version.release.name,
                                                             request.substr(pin + 2)));
  if (is_engine && pinned) {
    version = {*pinned};
    return;
  }
  const auto is_named = [&](const std::string& name) {
    return contains(request, "/")
               ? contains_any(request, {"/" + name + ".", "/" + name + "@", "/" + name + "-"}) ||
                     request.ends_with("/" + name)
               : package == name && (upgrades || contains_any(request, {"=", "<", ">"}));
  };
  if (!has_image || version.is_users_image ||
      (!request.starts_with("-r ") && !is_named(guide.engine->package) &&
       std::ranges::none_of(guide.companions, is_named)))
    return;
  version = {
      {version.release.name},
      fmt::format("the container installs {} before it starts",
                  request.starts_with("-r ") ? fmt::format("what {} lists", request.substr(3))
                                             : std::string(request)),
      fmt::format("Make such an environment, and name it with --engine {}=PATH.",
                  lower_case(guide.engine->kind)),
      /*is_users_image=*/true};
}

}  // namespace

LaunchVersion version_of(const Survey& survey, const FoundLaunch& launch) {
  LaunchVersion version = version_in_image(survey, launch);
  for (const std::string& request : launch.site.installed)
    apply_install(*launch.guide, survey.unknowns.shown(request), launch.site.image.has_value(),
                  version);
  return version;
}

}  // namespace archreg
