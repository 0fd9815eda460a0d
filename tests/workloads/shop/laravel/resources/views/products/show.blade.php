@extends('layout')
@section('title', $product->name)
@section('content')
    @include('products.row')
@endsection
