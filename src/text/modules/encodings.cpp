#include <unicode/ucnv.h>

#include <array>

#include "text/modules/modules.h"

namespace spikefit::text {
namespace {

EncodingsModule::Converter open(const std::string& encoding) {
  // ICU would take anything else for a path or for options.
  if (encoding.empty() || encoding.find_first_of("/\\,") != std::string::npos) return {};
  UErrorCode opened = U_ZERO_ERROR;
  const std::shared_ptr<UConverter> from(ucnv_open(encoding.c_str(), &opened), ucnv_close);
  const std::shared_ptr<UConverter> to(ucnv_open("UTF-8", &opened), ucnv_close);
  ucnv_setToUCallBack(from.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &opened);
  if (U_FAILURE(opened)) return {};

  return [from, to](std::string_view bytes, bool last, std::string& text) {
    const char* next = bytes.data();
    std::array<UChar, 4096> units;
    std::array<char, 3 * units.size() + 4> utf8;
    UErrorCode status = U_BUFFER_OVERFLOW_ERROR;
    while (status == U_BUFFER_OVERFLOW_ERROR) {
      status = U_ZERO_ERROR;
      UChar* units_end = units.data();
      ucnv_toUnicode(from.get(), &units_end, units.end(), &next, bytes.end(), nullptr, static_cast<UBool>(last),
                     &status);
      const UChar* unit = units.data();
      char* utf8_end = utf8.data();
      UErrorCode always_fits = U_ZERO_ERROR;
      ucnv_fromUnicode(to.get(), &utf8_end, utf8.end(), &unit, units_end, nullptr, 0, &always_fits);
      text.append(utf8.data(), utf8_end);
    }
    int8_t invalid = 0;
    if (U_FAILURE(status)) {
      invalid = INT8_MAX;
      status = U_ZERO_ERROR;
      ucnv_getInvalidChars(from.get(), utf8.data(), &invalid, &status);
      invalid = std::max<int8_t>(invalid, 1);
    }
    return int64_t{next - bytes.data() - invalid};
  };
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const EncodingsModule spikefit_encodings_v1{open};

}  // namespace spikefit::text
