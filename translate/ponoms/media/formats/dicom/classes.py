"""The tags of a derived image, before its pixels: in its input's class, or in one built anew.

An image keeps its input's class and tags only where it is the same kind of scan, and where the
class is one whose rules are known here. Any other gets the patient, the study and the geometry.
"""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ponoms.media.formats.dicom.files import File, Frame, FrameTags, class_of
from ponoms.media.image import Scan

DESCRIPTION = "ponoms: synthetic, not for diagnosis"
STORAGE = "1.2.840.10008.5.1.4.1.1"
CT, MR, PET, DOSE, CAPTURE = (f"{STORAGE}.{x}" for x in ("2", "4", "128", "481.2", "7"))
BYTE_CLIP, WORD_CLIP, COLOUR_CLIP = (f"{CAPTURE}.{x}" for x in "234")
RADIOGRAPHS = tuple(f"{STORAGE}.{x}" for x in ("1", "1.1", "1.1.1", "1.2", "1.2.1"))
SLICE_CLASSES = {"CT": CT, "MR": MR, "PT": PET}

# The starts of the names of tags that describe the input's values.
OUTDATED = (
    *("Window", "VOILUT", "ModalityLUT", "Rescale", "RealWorldValue", "Smallest", "Largest"),
    *("PixelPadding", "IconImage", "PlanarConfiguration", "RedPalette", "GreenPalette"),
    *("BluePalette", "SegmentedRed", "SegmentedGreen", "SegmentedBlue", "PaletteColor"),
    *("ICCProfile", "ExtendedOffset", "Histogram", "DVH", "PixelData", "FloatPixelData"),
    *("DoubleFloatPixelData", "DataSetTrailingPadding", "DigitalSignatures", "MACParameters"),
)
MR_CONTRAST = ("EchoTime", "RepetitionTime", "InversionTime", "FlipAngle", "EchoTrainLength")
PATIENT_GROUPS = (0x0010, 0x0012)
SHARED_TAGS = (
    *("SpecificCharacterSet", "TimezoneOffsetFromUTC", "StudyInstanceUID", "StudyDescription"),
    *("SeriesDate", "SeriesTime", "BodyPartExamined", "Laterality", "ImageLaterality"),
    *("BurnedInAnnotation", "LossyImageCompression"),
)
# These must be there, and may be empty.
ALWAYS_THERE = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime"),
    *("ReferringPhysicianName", "StudyID", "AccessionNumber"),
)
OWN_TAGS: dict[str, dict[str, Any]] = {
    CT: {"ImageType": ["DERIVED", "SECONDARY", "AXIAL"], "KVP": None, "AcquisitionNumber": None},
    MR: {
        "ImageType": ["DERIVED", "SECONDARY", "OTHER"],
        **{"ScanningSequence": "RM", "SequenceVariant": "NONE", "ScanOptions": None},
        **dict.fromkeys(("MRAcquisitionType", "RepetitionTime", "EchoTime", "EchoTrainLength")),
    },
    PET: {
        "ImageType": ["DERIVED", "PRIMARY"],
        **{"SeriesType": ["STATIC", "IMAGE"], "CountsSource": "EMISSION", "FrameReferenceTime": 0},
        **{"DecayCorrection": "NONE", "CorrectedImage": None, "CollimatorType": None},
        **dict.fromkeys(("AcquisitionDate", "AcquisitionTime", "ActualFrameDuration")),
        "RadiopharmaceuticalInformationSequence": [],
        "PatientOrientationCodeSequence": [],
        "PatientGantryRelationshipCodeSequence": [],
    },
    CAPTURE: {"ConversionType": "WSD", "PatientOrientation": None},
}


def new_uid() -> str:
    from pydicom.uid import generate_uid

    return generate_uid(None)


@dataclass
class DerivedSeries:
    scan: Scan  # of the output
    is_colour: bool
    is_plain: bool  # its values are unsigned integers that need no rescaling
    is_bytes: bool
    slices: int
    uid: str = field(default_factory=new_uid)
    # For an input that lacks its own.
    spare_uids: tuple[str, str] = field(default_factory=lambda: (new_uid(), new_uid()))

    def image(self, source: File, frames: list[Frame], number: int) -> Any:
        """Give the tags of the file that holds the outputs of those frames."""
        from pydicom import FileMetaDataset, uid

        kind = self._class_for(source.dataset, frames)
        is_same_scan = self.scan.modality == source.dataset.get("Modality")
        if kind == class_of(source.dataset) and is_same_scan and not kind.startswith(CAPTURE):
            dataset = self._copied(source.dataset)
        else:
            dataset = self._built(kind, source.dataset, frames, number)
        if source.is_mosaic:
            dataset.InstanceNumber = number
            dataset.pop("SliceLocation", None)
            _place(dataset, frames[0])
        dataset.SOPClassUID, dataset.SOPInstanceUID = kind, new_uid()
        dataset.setdefault("StudyInstanceUID", self.spare_uids[0])
        dataset.SeriesInstanceUID = self.uid
        dataset.SeriesNumber = (int(source.dataset.get("SeriesNumber") or 0) + 1000) % 2**31
        dataset.SeriesDescription = dataset.DerivationDescription = DESCRIPTION
        _refer_to(dataset, source.dataset)
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        return dataset

    def _class_for(self, source: Any, frames: list[Frame]) -> str:
        own = class_of(source)
        is_same_scan = self.scan.modality == source.get("Modality") and not self.is_colour
        if is_same_scan and (own == DOSE or (own in RADIOGRAPHS and self.is_plain)):
            return own
        if len(frames) > 1:
            return COLOUR_CLIP if self.is_colour else BYTE_CLIP if self.is_bytes else WORD_CLIP
        if self.is_colour or not (frames[0].origin and frames[0].spacing):
            return CAPTURE
        return SLICE_CLASSES.get(self.scan.modality, CAPTURE)

    def _copied(self, source: Any) -> Any:
        from pydicom import Dataset, datadict

        dataset = Dataset()
        for tag in source.keys():  # noqa: SIM118 (its elements would include the pixels)
            if not (tag.is_private or datadict.keyword_for_tag(tag).startswith(OUTDATED)):
                dataset.add(deepcopy(source[tag]))
        dataset.remove_private_tags()
        details = [x for x in np.ravel(source.get("ImageType") or [])[2:].tolist() if x != "MOSAIC"]
        second = "PRIMARY" if class_of(source) == PET else "SECONDARY"  # which PET does not allow
        dataset.ImageType = ["DERIVED", second, *details]
        if class_of(source) == MR and self.scan.echo_time is None:  # it has another contrast
            for name in (*MR_CONTRAST, "SequenceName", "ProtocolName", "TriggerTime"):
                dataset.pop(name, None)
            for name in OWN_TAGS[MR].keys() - {"ImageType"}:
                setattr(dataset, name, OWN_TAGS[MR][name])
        if "PresentationLUTShape" in dataset:
            dataset.PresentationLUTShape = "IDENTITY"
        sign = dataset.get("PixelIntensityRelationshipSign")
        if sign and source.PhotometricInterpretation == "MONOCHROME1":  # read as its negative
            dataset.PixelIntensityRelationshipSign = -sign
        return dataset

    def _built(self, kind: str, source: Any, frames: list[Frame], number: int) -> Any:
        from pydicom import Dataset

        dataset: Any = Dataset()
        first = frames[0]
        for group in PATIENT_GROUPS:
            dataset.update(deepcopy(source.group_dataset(group)))
        dataset.update({name: source.get(name) for name in SHARED_TAGS if source.get(name)})
        dataset.update({name: source.get(name) for name in ALWAYS_THERE})
        dataset.update({"ImageType": ["DERIVED", "SECONDARY"], "Manufacturer": "ponoms"})
        dataset.update(deepcopy(OWN_TAGS.get(kind, OWN_TAGS[CAPTURE])))
        dataset.Modality = "OT" if self.scan.modality == "RTDOSE" else self.scan.modality
        dataset.InstanceNumber = number
        if side := FrameTags(source, first.place_in_file).get("FrameLaterality"):
            dataset.ImageLaterality = side
            dataset.pop("Laterality", None)
        if not {"BodyPartExamined", "ImageLaterality"} & {*dataset.dir()}:
            dataset.setdefault("Laterality", None)
        if first.spacing:
            dataset.PixelSpacing = decimals(*first.spacing)
        if len(frames) > 1:
            _describe_clip(dataset, source, len(frames), self.is_colour)
        elif first.origin:
            dataset.FrameOfReferenceUID = source.get("FrameOfReferenceUID") or self.spare_uids[1]
            dataset.PositionReferenceIndicator = source.get("PositionReferenceIndicator")
            _place(dataset, first)
        if kind in (CT, MR):
            dataset.PatientPosition = source.get("PatientPosition")
        if kind == MR and self.scan.echo_time is not None:
            tags = FrameTags(source, first.place_in_file)
            dataset.EchoTime = decimals(tags.number("EffectiveEchoTime") or self.scan.echo_time)
            if repetition := tags.number("RepetitionTime"):
                dataset.RepetitionTime = decimals(repetition)
        if kind == PET:
            dataset.setdefault("SeriesDate", source.get("StudyDate") or "19000101")
            dataset.setdefault("SeriesTime", source.get("StudyTime") or "000000")
            dataset.NumberOfSlices, dataset.ImageIndex = self.slices, (number - 1) % self.slices + 1
        return dataset


def _place(dataset: Any, frame: Frame) -> None:
    dataset.ImagePositionPatient = decimals(*frame.origin or ())
    dataset.ImageOrientationPatient = decimals(*frame.orientation)
    dataset.SliceThickness = decimals(frame.thickness) if frame.thickness else None


def _describe_clip(dataset: Any, source: Any, frames: int, is_colour: bool) -> None:
    from pydicom.tag import Tag

    dataset.setdefault("BurnedInAnnotation", "YES")  # which is the safe guess
    timing = next((x for x in ("FrameTime", "FrameTimeVector") if source.get(x)), None)
    dataset.FrameIncrementPointer = Tag(timing or "PageNumberVector")
    if timing:
        setattr(dataset, timing, source.get(timing))
    else:
        dataset.PageNumberVector = [*range(1, frames + 1)]
    if not is_colour:
        dataset.PresentationLUTShape = "IDENTITY"


def _refer_to(dataset: Any, source: Any) -> None:
    from pydicom import Dataset

    if class_of(source) and source.get("SOPInstanceUID"):
        reference = Dataset()
        reference.ReferencedSOPClassUID = class_of(source)
        reference.ReferencedSOPInstanceUID = source.SOPInstanceUID
        dataset.SourceImageSequence = [reference]


def decimals(*numbers: float) -> Any:
    """Shorten numbers to the 16 characters that DICOM allows."""
    from pydicom.valuerep import DSfloat

    return [DSfloat(float(number), auto_format=True) for number in numbers]
