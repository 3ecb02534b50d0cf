"""The other tools, each run in its usual way."""

import numpy as np
import SimpleITK as sitk

from synthceph.imaging.geometry import Grid, as_matrix, as_transform


def resample_and_project(volume, lps_to_head):
    upright = sitk.Resample(volume, as_transform(np.linalg.inv(lps_to_head)), sitk.sitkLinear, -1000)
    return sitk.SumProjection(upright, 0), sitk.MaximumProjection(upright, 0)


def elastix(moving, fixed):
    """Its default rigid parameters, from aligned centres. Returns the matrix from fixed to moving points."""
    import itk

    def converted(image):
        result = itk.image_from_array(sitk.GetArrayFromImage(image).astype(np.float32))
        result.SetOrigin(image.GetOrigin())
        result.SetSpacing(image.GetSpacing())
        result.SetDirection(itk.matrix_from_array(np.ascontiguousarray(Grid.of(image).axes)))
        return result

    settings = itk.ParameterObject.New()
    settings.AddParameterMap(settings.GetDefaultParameterMap("rigid"))
    settings.SetParameter("WriteResultImage", "false")
    settings.SetParameter("AutomaticTransformInitialization", "true")
    _, found = itk.elastix_registration_method(converted(fixed), converted(moving), parameter_object=settings)
    values, centre = (
        list(map(float, found.GetParameter(0, key))) for key in ("TransformParameters", "CenterOfRotationPoint")
    )
    return as_matrix(sitk.Euler3DTransform(centre, *values[:3], values[3:]))


def simpleitk(moving, fixed):
    """Mattes information on a 1% sample, three levels of gradient descent, from aligned centres."""
    moving, fixed = (sitk.Cast(image, sitk.sitkFloat32) for image in (moving, fixed))
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(50)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(0.01, 1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsGradientDescent(1.0, 100, 1e-6, 10)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([4, 2, 1])
    method.SetSmoothingSigmasPerLevel([2, 1, 0])
    centred = sitk.CenteredTransformInitializerFilter.GEOMETRY
    method.SetInitialTransform(sitk.CenteredTransformInitializer(fixed, moving, sitk.Euler3DTransform(), centred))
    return as_matrix(method.Execute(fixed, moving))


def slicer_surface(mask, grid):
    """Slicer's default conversion of a binary labelmap. Returns the surface's LPS points."""
    import slicer
    from vtkmodules.util import numpy_support

    slicer.vtkSegmentationConverterFactory.GetInstance().RegisterConverterRule(
        slicer.vtkBinaryLabelmapToClosedSurfaceConversionRule()
    )
    labelmap, segment, segmentation = slicer.vtkOrientedImageData(), slicer.vtkSegment(), slicer.vtkSegmentation()
    labelmap.SetDimensions(grid.size)
    labelmap.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(grid.index_to_lps))
    labelmap.GetPointData().SetScalars(numpy_support.numpy_to_vtk(mask.view(np.uint8).ravel()))
    segment.AddRepresentation("Binary labelmap", labelmap)
    segmentation.SetSourceRepresentationName("Binary labelmap")
    segmentation.AddSegment(segment, "bone")
    assert segmentation.CreateRepresentation("Closed surface")
    return numpy_support.vtk_to_numpy(segment.GetRepresentation("Closed surface").GetPoints().GetData()).copy()
