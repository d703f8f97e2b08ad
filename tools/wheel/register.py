"""Shows the driver beside this file to the Khronos loader, after any that are named already."""

import os

_files = [*os.getenv("OCL_ICD_FILENAMES", "").split(";"), os.path.join(os.path.dirname(__file__), "oxcl_icd.dll")]
os.environ["OCL_ICD_FILENAMES"] = ";".join(filter(None, dict.fromkeys(_files)))
