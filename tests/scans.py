"""Medical volumes for the tests, as nibabel, SimpleITK and pydicom write and read them."""

import nibabel
import numpy as np
import pydicom
import SimpleITK as itk
from pydicom import uid
from scipy import ndimage

from ponoms.data.domain import Domain
from ponoms.media.image import ReadOptions, Region
from ponoms.media.registry import open_image

# Its linear start fits these simple tasks before the first step.
LINEAR = {"method": "regression", "generator": "light", "steps": 1, "lr": 1e-9}
OBLIQUE = nibabel.affines.from_matvec(
    nibabel.eulerangles.euler2mat(0.2, 0.1, -0.15) * [0.9, 1.1, 3], [-20, 11, 5]
)
HU = Domain(channels=1, dtype="int16", low=(-1000,), high=(1000,))
NAME = "Doe^Jane"


def head(seed=0, shape=(40, 36, 12)):
    """Smooth tissue in an ellipsoid, and nothing around it."""
    tissue = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 1.5)
    places = np.meshgrid(*(np.linspace(-1.2, 1.2, n) for n in shape), indexing="ij")
    tissue = 200 + 400 * (tissue - tissue.min()) / np.ptp(tissue)
    return (tissue * (np.square(places).sum(0) < 1)).astype(np.float32)


def nifti(path, values, affine=OBLIQUE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(values, affine), path)
    return path


def planes(path, **options):
    with open_image(path, ReadOptions(**options)) as image:
        return np.stack([image.read(Region(n)).pixels for n in range(image.header.planes)])


def series(folder, values, depths=None, tilt=0.0, suffix=".dcm", **tags):
    """CT slices of stored `values`, in files whose names and numbers are out of order."""
    folder.mkdir(parents=True, exist_ok=True)
    shared = {f"{x}UID": uid.generate_uid() for x in ("StudyInstance", "SeriesInstance")}
    shared |= {"FrameOfReferenceUID": uid.generate_uid(), "PatientName": NAME, "Modality": "CT"}
    shared |= {"SOPClassUID": uid.CTImageStorage, "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"]}
    shared |= {"RescaleSlope": 1, "RescaleIntercept": -1024, "PixelSpacing": [0.5, 0.75]}
    shared["ImageOrientationPatient"] = np.round(
        [1, 0, 0, 0, np.cos(tilt), -np.sin(tilt)], 6
    ).tolist()
    for depth, number in enumerate(np.random.default_rng(0).permutation(len(values))):
        file = pydicom.Dataset()
        file.update(shared | tags | {"InstanceNumber": int(number)})
        file.ImagePositionPatient = [-10, 4, depths[depth] if depths else 2 * depth]
        file.set_pixel_data(values[depth], "MONOCHROME2", 16)
        file.save_as(folder / f"{number}{suffix}", enforce_file_format=True)
    return folder


def ct(seed=0, slices=5):
    return (head(seed, (slices, 32, 40)) * 2).astype(np.int16)


def read_series(folder):
    return itk.ReadImage(itk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def assert_same_grid(first, second):
    for name in ("GetSize", "GetSpacing", "GetOrigin", "GetDirection"):
        np.testing.assert_allclose(getattr(first, name)(), getattr(second, name)(), atol=1e-4)
